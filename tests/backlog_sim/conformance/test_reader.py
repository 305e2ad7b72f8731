"""Whatever an adapter prints gives a message or a clear error."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backlog_sim.conformance.protocol.calls import broken_tool_rule
from backlog_sim.conformance.protocol.messages import Reply
from backlog_sim.conformance.protocol.reader import AdapterError, read_line, read_result, result_types
from tests.backlog_sim.conformance.test_protocol import exchange

SAID = [message for mode in ("seams", "blackbox") for way, message in exchange(mode) if way == "<"]
WORDS = st.sampled_from(
    "id result error seam chunk data outcome exit_code why handle background stdout stderr what sink bg-1 "  # noqa: SIM905
    "signalled unknown backgrounded crash protocol features run stream out".split()
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
HELLO = {"protocol": 1, "name": "x", "profile": "core", "mode": "seams"}


@st.composite
def spoiled(draw):
    message = json.loads(json.dumps(draw(st.sampled_from(SAID))))
    inner = message.get("result")
    target = inner if isinstance(inner, dict) and draw(st.booleans()) else message
    target[draw(st.sampled_from(list(target)) | WORDS)] = draw(VALUES)
    line = json.dumps(message).encode()
    cut = draw(st.integers(0, len(line)))
    return draw(st.sampled_from([line, line, line[:cut] + draw(st.binary(max_size=3)) + line[cut + 1 :]]))


def assert_clear(error):
    assert error.message.startswith("the adapter")
    for line in (error.message, *error.details):
        assert line.isprintable()
        assert len(line) < 2500


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(spoiled() | VALUES.map(lambda value: json.dumps(value).encode()) | st.binary())
def test_any_line_gives_a_result_or_a_clear_error(line):
    try:
        message = read_line(line)
    except AdapterError as error:
        assert_clear(error)
        return
    for op in result_types() if isinstance(message, Reply) else ():
        try:
            result = read_result(op, message)
        except AdapterError as error:
            assert_clear(error)
        else:
            broken_tool_rule(op, result, "strict")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"[" * 100_000, "other than JSON"),
        (b'{"id": ' + b"9" * 100_000 + b"}", "other than JSON"),
        (b'{"id": 1, "result": NaN}', "other than JSON"),
        (b'{"id": 1, "result": "\\ud800"}', "other than JSON"),
        (b"[]", "a message is a JSON object"),
        (b'{"result": 1}', "id: missing"),
        (b'{"id": true}', "id: input should be a valid integer"),
        (b'{"id": 1, "Result": 1}', "Result: no such key"),
        (b'{"id": 1, "result": 1, "error": "E_INVALID_ARGS"}', "has both"),
        (b'{"id": 1, "error": "ENOENT"}', "E_TOOL_UNAVAILABLE"),
        (b'{"id": 1, "seam": "wait", "ms": -1}', "ms: input should be greater than or equal to 0"),
        (b'{"id": 1, "seam": "sink", "run": "a", "handle": "bg-1", "stream": "out", "data": "!"}', "base64"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_refused_by_its_cause(line, cause):
    with pytest.raises(AdapterError, match=cause):
        read_line(line)


@pytest.mark.parametrize(
    ("op", "result", "cause"),
    [
        ("hello", HELLO | {"protocol": 2, "novelty": 1}, "speaks protocol 2, and this backlog-sim speaks 1"),
        ("hello", HELLO | {"profile": "strict"}, "requires the feature `close`"),
        ("hello", HELLO | {"features": ["peak"]}, "features.0: .*'peek'"),
        ("run", {"exitCode": 0, "stdout": "", "stderr": ""}, "exit_code: missing; exitCode: no such key"),
        ("run", {"outcome": "signaled"}, "signalled, unknown, backgrounded"),
        ("harvest", None, "valid list"),
        ("harvest", [{"outcome": "backgrounded", "handle": "bg-1", "what": ""}], "signalled, unknown"),
        ("halt", True, "valid integer"),
        ("enrol", "1", "bg-"),
    ],
)
def test_a_bad_result_is_refused_by_its_cause(op, result, cause):
    with pytest.raises(AdapterError, match=cause):
        read_result(op, Reply(id=1, result=result))


def test_null_counts_as_absent():
    plain = {"outcome": "signalled", "stdout": "", "stderr": ""}
    nulls = dict.fromkeys(["exit_code", "why", "handle", "what", "lost", "detail", "background"])
    line = json.dumps({"id": 1, "error": None, "seam": None, "chunk": None, "result": plain | nulls})
    assert read_result("exec", read_line(line.encode())) == plain


@pytest.mark.parametrize(
    ("op", "result", "rule"),
    [
        ("run", {"outcome": "signalled", "exit_code": 137}, "W5"),
        ("harvest", [{"outcome": "signalled", "exit_code": 137}], "W5"),
        ("exec", {"outcome": "signalled"}, "T1"),
        ("exec", {"exit_code": 0, "background": []}, "T2"),
        ("status", "backlog: bg-1 a\nb (run)", "T4"),
    ],
)
def test_a_result_can_break_a_rule_by_its_form(op, result, rule):
    assert broken_tool_rule(op, result, "strict").rule == rule
