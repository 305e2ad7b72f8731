"""The published schema and exchanges are true."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from backlog_sim.conformance.adapter import Adapter
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.conformance.protocol.calls import KEYS
from backlog_sim.conformance.protocol.messages import SEAMS
from backlog_sim.conformance.schema import protocol_schema
from tests.backlog_sim.commanding import cli
from tests.backlog_sim.conformance.adapters import label, own, script
from tests.backlog_sim.playing import bundled

DOCS = Path(__file__).parents[3] / "docs"


def exchange(mode):
    return lines_of((DOCS / "protocol" / f"{mode}.txt").read_text())


def lines_of(text):
    return [(line[0], json.loads(line[2:])) for line in text.splitlines() if line[:2] in ("> ", "< ")]


def check(lines):
    """Holds each line, result and answer to its part of the schema. Returns the parts that were used."""
    definitions, asked, seams, checked = protocol_schema()["$defs"], {}, {}, set()
    for way, message in lines:
        id = message.get("id")
        parts = {"to_adapter" if way == ">" else "from_adapter": {**message, "id": 1} if id else message}
        if way == ">" and message["op"] != "resume":
            asked[id] = message["op"]
        elif "seam" in message:
            seams[id] = message["seam"]
        elif "value" in message:
            parts[f"{seams[id]}_value"] = message["value"]
        elif way == "<" and id and "error" not in message:
            parts[f"{asked[id]}_result"] = message.get("result")
        for name, value in parts.items():
            if (name, json.dumps(value)) not in checked:
                checked.add((name, json.dumps(value)))
                Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": definitions}).validate(value)
    return {name for name, _ in checked}


def test_the_published_schema_is_what_the_command_prints():
    printed = cli("schema", "--protocol").stdout
    Draft202012Validator.check_schema(json.loads(printed))
    assert (DOCS / "protocol/schema.json").read_text() == printed


@pytest.mark.parametrize("wrong", [{"id": 1, "op": "halt"}, {"id": 1, "seam": "poll"}, {"id": 1, "reslt": 2}])
def test_the_schema_refuses_a_wrong_line(wrong):
    assert not Draft202012Validator(protocol_schema()).is_valid(wrong)


@pytest.mark.parametrize("page", ["protocol/seams.txt", "protocol/blackbox.txt"])
def test_the_examples_fit_the_schema(page):
    assert "hello_result" in check(lines_of((DOCS / page).read_text()))


def test_every_call_and_seam_of_a_real_run_fits_the_schema():
    wanted = ["closed", "peek", "stop-one", "wait-again", "dropped-tool", "process-tree"]
    wanted += ["mixed-members", "kept-until-release", "interrupted", "sink-raises"]
    lines = []
    with Adapter(own("--seams")) as adapter:
        link = adapter.start()
        link._recent = lines
        for name in wanted:
            assert adapter.run(next(s for s in bundled() if label(s).split()[0] == name)).verdict == "passed"
    used = check([(way, json.loads(line)) for way, line in lines])
    assert used >= {f"{op}_result" for op in KEYS if op != "poison"} | {f"{seam}_value" for seam in SEAMS}


def test_the_page_names_every_call_and_seam():
    page = (DOCS / "protocol.md").read_text()
    assert [name for name in (*KEYS, *SEAMS) if f"\n| `{name}` |" not in page] == []


def test_the_seams_example_is_a_real_exchange_and_gives_no_answer_away(tmp_path):
    adapter = script("unruly_adapter.py", "record", tmp_path / "lines")
    assert cli("run", DOCS / "protocol/seams.yaml", "--replay", "plain", "--adapter", adapter).exit_code == 0
    lines = lines_of((tmp_path / "lines").read_text())
    assert lines == exchange("seams")
    sent = json.dumps([message for way, message in lines if way == ">"])
    assert [word for word in ("signalled", "frees", "seams.yaml", "expect") if word in sent] == []


def test_the_black_box_example_is_a_real_exchange():
    link, lines = AdapterProcess(own()), exchange("blackbox")
    try:
        replies = []
        for way, message in lines:
            if way == ">":
                link.send_lines([json.dumps(message).encode() + b"\n"])
            else:
                replies.append(json.loads(link.line_for("the example", 60)))
    finally:
        link.stop()
    expected = [message for way, message in lines if way == "<"]
    assert sorted(replies, key=lambda m: m["id"]) == sorted(expected, key=lambda m: m["id"])
