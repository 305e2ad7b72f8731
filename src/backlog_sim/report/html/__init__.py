"""Results as one page that needs no other file: each failure step by step, then the cases and the rules."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.shrink import Counterexample
from backlog_sim.report.compared import comparison
from backlog_sim.report.conformance import implementation_of, statuses
from backlog_sim.report.html.state import Item, TableView
from backlog_sim.report.json import ReportEntry
from backlog_sim.report.look import clip, count
from backlog_sim.report.summary import coverage, why_inconclusive
from backlog_sim.report.terminal import headline, paste_place, skip_text, suspects, title_of, traceback_text
from backlog_sim.report.timeline import timeline_of
from backlog_sim.scenario.errors import LINE_BREAK, printable_lines
from backlog_sim.spec.rules import RULES

MOST_STEPS = 1_000
"""The most rows of one timeline. The last ones are kept, as they lead to the failure."""
_MEANINGS = {
    "failed": "A case broke the rule, or a case about it failed and no check named another rule.",
    "inconclusive": "Not shown to hold, nor to be broken: a case about the rule stopped before it could "
    "tell, as when it broke another rule first. Open the rule to see why.",
    "passed": "Every case about the rule that could run has passed.",
    "unsupported": "No case about the rule can run on this implementation.",
    "broken": "A case broke the rule.",
    "holds": "Every case about the rule, in the implementation's profile, ran and passed.",
    "partly checked": "Some cases about the rule passed, and some could not tell. Open the rule to see why.",
    "not checked": "No case could tell whether the rule holds. Open the rule to see why.",
    "untested": "No case of this run is about the rule.",
}


def page(entries: Sequence[ReportEntry], notes: Sequence[str] = ()) -> str:
    """`notes` qualify the summary."""
    plain = [entry.result for entry in entries]
    rows = {row.rule.id: row for row in coverage(plain)}
    by_status = statuses(plain) if implementation_of(plain) else {}
    verdicts: dict[str, str] = {id: rows[id].verdict if id in rows else "untested" for id in RULES}
    verdicts |= {id: row.status for id, row in by_status.items()}
    return render(
        "page.html",
        results=plain,
        notes=notes,
        tally=Counter(result.verdict for result in plain),
        failures={n: _failure(e, e.result.failure) for n, e in enumerate(entries, 1) if e.result.failure},
        coverage=rows,
        meanings={verdict: text for verdict, text in _MEANINGS.items() if verdict in verdicts.values()},
        verdicts=verdicts,
        unchecked={id: row.unchecked for id, row in by_status.items()},
        why_inconclusive=why_inconclusive,
        paste_place=paste_place,
        suspects=suspects,
        implementation=implementation_of(plain),
        rules=RULES,
    )


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.globals.update(count=count, headline=headline, skip_text=skip_text, title_of=title_of)
    assets = {name: Markup(_asset(f"page.{name}")) for name in ("css", "js")}
    return environment.get_template(template).render(**assets, **values)


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _visible(value: object) -> object:
    """Control characters, and those that reorder text, are shown as escapes."""
    return printable_lines(value) if type(value) is str else value


def _failure(entry: ReportEntry, failure: Failure) -> dict[str, Any]:
    result = entry.result
    lines = list(enumerate(LINE_BREAK.split(result.scenario.source.rstrip()), 1))
    line = failure.place[0] if failure.place else None
    found = result.counterexample
    return {
        "entry": entry,
        "failure": failure,
        "line": line,
        "source": [(number, clip(text, 300)) for number, text in lines[:MOST_STEPS]],
        "excerpt": [(n, clip(text, 300)) for n, text in lines[max(0, line - 3) : line + 1]] if line else [],
        "compared": comparison(failure, 70)[0],
        "traceback": failure.exception and traceback_text(failure.exception),
        "story": _story(found) if found is not None and found.execution.log else None,
    }


def _story(found: Counterexample) -> dict[str, Any]:
    lanes, all_rows = timeline_of(found)
    rows = all_rows[-MOST_STEPS:]
    wanted = {row.index for row in rows}
    state, after = TableView(), {}
    pool: dict[Item, int] = {}
    for index, event in enumerate(found.execution.log):
        state.see(event)
        if index in wanted:
            after[index] = [pool.setdefault(item, len(pool)) for item in state.items()]
    return {
        "lanes": lanes,
        "rows": rows,
        "cut": len(all_rows) - len(rows),
        "states": {"items": list(pool), "steps": [after[row.index] for row in rows]},
    }
