import json
from urllib.parse import quote

import pytest
from hypothesis import given

from backlog import BacklogError
from backlog.stages import Redactor
from backlog.stages.redact import MASK, RedactedStream
from tests.backlog.stages.support import SIZES, chunks, seeded, texts, token

LEADS = ["sk-", "sk_live_", "ghp_", "github_pat_", "glpat-", "AIza", "xoxb-", "npm_", "hf_", "Bearer "]
SHAPED = [
    *[(lead, token(""), "") for lead in LEADS],
    ("AKIA", token("", 16, "AB2"), ""),
    ("pypi-Ag", token("", 60), ""),
    ("eyJhbGci", token("") + "." + token(""), ""),
    ("postgres://me:", "p4ss!", "@db/x"),
    ("-----BEGIN RSA " + "PRIVATE KEY-----", f"\n{token('', 64)}\n{token('', 20)}==\n", "-----END"),
]


def streamed(redactor, pieces):
    stream = RedactedStream(redactor)
    return "".join(map(stream.feed, pieces)) + stream.finish()


@pytest.mark.parametrize(("lead", "body", "end"), [*SHAPED, ("", "given-value", "")], ids=range(16))
def test_a_secret_is_masked_wherever_a_chunk_ends(lead, body, end):
    redactor, text = Redactor(["given-value"], env={}), f"a {lead}{body}{end} z"
    for cut in range(len(text)):
        assert streamed(redactor, [text[:cut], text[cut:]]) == f"a {lead}{MASK}{end} z"


def test_ordinary_text_is_left_alone_and_not_held_back():
    text = "task-runner-with-a-very-long-name hf_hub_download http://localhost:80/a@b \x1b[1mDownloading"
    assert RedactedStream(Redactor(env={})).feed(text) == text


def test_only_long_values_of_secret_looking_variables_are_masked(monkeypatch):
    secret = ["MY_API_KEY", "GH_TOKEN", "PGPASSWORD", "SECRET_KEY_BASE", "db_pass"]
    plain = ["PWD", "SSH_AUTH_SOCK", "TOKENIZERS_PARALLELISM", "TOKEN_FILE", "GIT_AUTHOR_EMAIL"]
    env = {name: f"<value of {name}>" for name in secret + plain}
    redactor = Redactor(env=env | {"USE_TOKEN": "true", "DB_URL": "db://me:longpassword@host"})
    assert [name for name in env if redactor.mask(env[name]) == MASK] == secret
    assert redactor.mask("true longpassword") == f"true {MASK}"
    monkeypatch.setenv("SOME_TOKEN", "from-the-process")
    assert Redactor().mask("from-the-process") == MASK


def test_a_value_is_found_escaped_and_through_colours():
    value = 'p@ss"wörd\nmore'
    redactor = Redactor([value + "\n"], env={})
    for spelling in json.dumps(value)[1:-1], quote(value), value.replace("ss", "\x1b[31m\x1b[Kss\x1b[m"):
        assert redactor.mask(f"\x1b[1m{spelling}\x1b[m") == f"\x1b[1m{MASK}\x1b[m"


def test_secrets_that_overlap_leave_nothing_of_either():
    assert Redactor(["abcdef", "defghi"], env={}).mask("-abcdefghi-") == f"-{MASK}-"


@seeded
@given(
    texts(
        *("ab", "abab", "c", "b", " ", "\n", "\x1b[1m", "\x1b", "[", "m", "sk-", "AKIA", "://", ":", "@"),
        "A" * 11,
    ),
    SIZES,
)
def test_chunks_make_no_difference(text, sizes):
    redactor = Redactor(["abab", "babc", "c\nab"], env={})
    masked = redactor.mask(text)
    assert streamed(redactor, chunks(text, sizes)) == masked
    assert "abab" not in masked.replace("\x1b[1m", "")
    assert MASK in masked or masked == text


@pytest.mark.parametrize("endless", ["a" * 5000, "sk-" * 2000, "\x1b[0m" * 5000], ids=range(3))
def test_what_is_held_back_is_bounded(endless):
    stream = RedactedStream(Redactor(["aaaa"], env={}))
    stream.feed("a")
    for _ in range(15):
        stream.feed(endless)
    assert len(stream._held) <= 1 << 16


def test_neither_side_of_a_gap_shows_its_part_of_a_secret():
    stream = RedactedStream(Redactor(["correct horse battery"], env={}))
    assert stream.feed("a correct ho") + stream.cut() == f"a {MASK}"
    assert stream.feed("se battery z") == f"{MASK} z"
    assert stream.cut() + stream.feed(token("") + " z") == f"{MASK} z"


@pytest.mark.parametrize("values", ["hunter22", ["abc"], [b"hunter22"]])
def test_a_bad_secret_is_refused_without_being_shown(values):
    with pytest.raises(BacklogError) as caught:
        Redactor(values)
    assert "hunter22" not in str(caught.value)
    assert "abc" not in str(caught.value)


# Private keys

BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
KEY_LINES = [BEGIN, *[token("", 64, "QZXJ")] * 4, "QZXJ==", END]
"""Nothing else here has a Q."""


@pytest.mark.parametrize(
    "key",
    [
        *["".join(f"{lead}{line}\n" for line in KEY_LINES) for lead in ("-", "# ", "keys/a.pem:7:")],
        "".join(f'    "{line}\\n" +\n' for line in KEY_LINES),
        "\n".join([BEGIN, "Proc-Type: 4,ENCRYPTED", "", *KEY_LINES[1:]]),
    ],
    ids=["diff", "comment", "grep", "source", "headers"],
)
def test_a_key_is_masked_whatever_is_between_its_lines(key):
    redactor = Redactor(env={})
    masked = redactor.mask(key + " z")
    assert f"{BEGIN}{MASK}{END}" in masked
    for cut in range(len(key)):
        assert streamed(redactor, [key[:cut], key[cut:], " z"]) == masked


def test_what_follows_a_keys_heading_or_its_first_lines_is_left_alone():
    redactor, words = Redactor(env={}), "\nand then some plain words" * 30
    assert streamed(redactor, BEGIN + words) == BEGIN + words
    assert streamed(redactor, "\n".join(KEY_LINES[:3]) + words) == BEGIN + MASK + words


@pytest.mark.parametrize("lead", ["", "\x1b[31m-", "a.pem: "])
def test_a_gap_may_end_anywhere_in_a_key(lead):
    key = "".join(f"{lead}{line}\n" for line in KEY_LINES)
    for cut in range(len(key)):
        stream = RedactedStream(Redactor(env={}))
        shown = stream.cut() + stream.feed("") + stream.finish(key[cut:] + "z")
        assert "Q" not in shown
        assert shown.endswith("\nz")


def test_a_gap_costs_other_output_one_word():
    stream, sums = RedactedStream(Redactor(env={})), f"  a.txt\n{'0f' * 32}" * 9
    assert stream.cut() + stream.finish("0f" + sums) == MASK + sums


@seeded
@given(texts(BEGIN, END, "-----", "Q" * 20, "q" * 31, "\n", "." * 120, "\x1b[1m"), SIZES)
def test_chunks_make_no_difference_to_a_key(text, sizes):
    redactor = Redactor(env={})
    assert streamed(redactor, chunks(text, sizes)) == redactor.mask(text)
