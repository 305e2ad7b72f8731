from backlog_sim.spec.rules import RULES
from tests.backlog_sim.scenario.helpers import ROOT

COUNTS = {"A": 4, "W": 7, "O": 5, "H": 8, "C": 4, "R": 6, "D": 6, "S": 6, "L": 7, "T": 4, "V": 10}


def test_every_rule_is_read_in_order():
    assert list(RULES) == [f"{letter}{n + 1}" for letter, count in COUNTS.items() for n in range(count)]


def test_the_strict_rules_are_marked():
    strict = " ".join(rule.id for rule in RULES.values() if rule.profile == "strict")
    assert strict == "W4 W7 O5 H3 H5 H6 H7 H8 C1 C2 C3 C4 R2 R5 R6 S3 S5 S6 V1 V2 V3 V4 V5 V6 V7 V8 V9 V10"


def test_the_manual_shows_each_rule_whole():
    page = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8") + "\n#"
    for rule in RULES.values():
        assert f"### {rule.id} {rule.title} ({rule.profile})\n\n{rule.text}\n\n#" in page
