"""Reads the actors' steps and `outcomes`, and checks every name that they use."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from backlog import PollBudget
from backlog_sim.scenario import limits, shapes
from backlog_sim.scenario.conditions import Context
from backlog_sim.scenario.document import Node
from backlog_sim.scenario.drives import ScriptReader, calls_in
from backlog_sim.scenario.errors import closest, listed, quote
from backlog_sim.scenario.forms import FINALLY, CallForm, UntilForm
from backlog_sim.scenario.programs import Programs, as_mapping, started_by
from backlog_sim.scenario.reader import Entries, Reader, fields_of
from backlog_sim.scenario.sections import read_event
from backlog_sim.scenario.types import Pattern, Place, Step
from backlog_sim.scenario.verbs import OPTIONS, VERBS, form_of

_GIVE_HANDLES = ("run", "exec", "enrol")
_NOT_FOR_INNER = ("as", "expect", "backlog", "parent")
"""A `drive` in a wave has its result in the outer run's `results`, and the rest from that run."""


class _Draft(NamedTuple):
    """A step whose values are read, but whose names are not yet checked."""

    actor: str
    verb: str
    node: Node
    entries: Entries
    values: Mapping[str, Any]
    inner: "list[_Draft]"


@dataclass
class StepReader:
    reader: Reader
    programs: Programs
    backlogs: Collection[str]
    sink: bool
    has_cases: bool
    longest_output: int
    owners: dict[str, None] = field(default_factory=dict)
    enrolled: dict[str, set[str]] = field(default_factory=dict)
    """The actors that enrol each name."""
    driven: set[str] = field(default_factory=set)
    started: set[str] = field(default_factory=set)
    unstarted: set[str] = field(default_factory=set)
    named: dict[str, _Draft] = field(default_factory=dict)
    incomplete: bool = False
    """A step that could not be read may bring in any name, so none is reported as unknown."""
    names_handles: bool = False
    _members: int = 0
    _made: dict[str, str] = field(default_factory=dict)
    """The actor of each `as` name, among the steps that have been checked so far."""

    def read(self, actors: Mapping[str, list[Node]]) -> dict[str, tuple[Step, ...]]:
        """Two passes, as a step may use a name that a later one brings in."""
        self.owners = dict.fromkeys(actor for actor in actors if actor != FINALLY)
        drafts = [draft for actor, nodes in actors.items() for n in nodes if (draft := self._draft(actor, n))]
        self.incomplete |= len(drafts) < sum(map(len, actors.values()))
        for draft in drafts:
            self._declare(draft)
        # Another case may start a program, and a misspelt start is mistake enough.
        if not (self.has_cases or self.incomplete) and self.started <= self.programs.keys():
            self.unstarted = self.programs.keys() - started_by(self.started, self.programs)
        steps: dict[str, list[Step]] = {actor: [] for actor in actors}
        for draft in drafts:
            steps[draft.actor].append(self._step(draft))
        return {actor: tuple(some) for actor, some in steps.items()}

    def outcome(self, node: Node) -> Pattern:
        pattern = {}
        for name, child in self.reader.entries(node, "an outcome", may_be_empty=False).items():
            if self._known(name, child.key_place, "`as` name", self.named):
                pattern[name] = self._pattern(self.named[name].verb, child, FINALLY)
        return Pattern(pattern, node.place)

    def _draft(self, actor: str, node: Node, is_inner: bool = False) -> _Draft | None:
        entries = dict(self.reader.entries(as_mapping(node), "a step"))
        if not (node.is_scalar or isinstance(node.value, dict)):
            return None
        unknown = [key for key in entries if key not in OPTIONS]
        is_event = (until := entries.get("until")) and any(map(until.get, fields_of(UntilForm)))
        if unknown and not is_event and not any(key in VERBS for key in unknown):
            word, meant = unknown[0], closest(unknown[0], VERBS)
            cause = f"unknown step {quote(word)}" + ("" if meant else f"; the steps are {listed(VERBS, 40)}")
            self.reader.add(entries[word].key_place, cause, word, VERBS)
            if meant is None:
                return None
            entries[meant] = entries.pop(word)
        has_other_verb = any(key in VERBS and key != "until" for key in entries)  # then `until` is an option
        verbs = [key for key in VERBS if key != "until" or not has_other_verb]
        if (
            until
            and (is_event if has_other_verb else any(map(until.get, VERBS)))
            and "processes" not in entries
        ):
            cause = (
                "`until: {ended: P}` is a step by itself, and `{harvest: A, until: PATTERN}` repeats a step"
            )
            self.reader.add(until.key_place, f"this mixes the two forms: {cause}")
            return None
        verb = self.reader.one_of(node, entries, verbs, "a step")
        if verb is None:
            return None
        takes = [key for key in VERBS[verb].keys if not (is_inner and key in _NOT_FOR_INNER)]
        for key in [key for key in entries if key in OPTIONS and key not in (verb, *takes)]:
            reason = "it has no result" if key in ("as", "expect") else f"its options are: {listed(takes)}"
            if is_inner and key in _NOT_FOR_INNER:
                reason = (
                    "in a wave, it has the outer run's table, and its result is among that run's `results`"
                )
            self.reader.add(entries.pop(key).key_place, f"`{verb}` does not take `{key}`; {reason}")
        form, good = self.reader.form(form_of(verb), replace(node, value=entries), f"a `{verb}` step")
        self.incomplete |= any(key in entries and key not in good for key in (verb, "as", "owner"))
        calls = [call for call in calls_in(good.get("waves")) if isinstance(call.value, dict)]
        self.incomplete |= not all(any(map(call.get, ("drive", *fields_of(CallForm)))) for call in calls)
        inner = [self._draft(actor, call, is_inner=True) for call in calls if call.get("drive")]
        self.incomplete |= None in inner
        return _Draft(actor, verb, node, good, {} if form is None else dict(form), [*filter(None, inner)])

    def _declare(self, draft: _Draft) -> None:
        actor, verb, node, entries, _, inner = draft
        for each in inner:
            self._declare(each)
        programs = [call for call in calls_in(entries.get("waves")) if not isinstance(call.value, dict)]
        self._members += ("what" in VERBS[verb].options) + len(programs)
        if self._members > limits.MEMBERS:
            cause = f"more than the limit of {limits.MEMBERS:,} commands and delegated runs"
            raise self.reader.mistakes.past_limit(node.place, cause)
        if "owner" in entries and VERBS[verb].table:
            self.owners[entries["owner"].text] = None
        if verb in entries and VERBS[verb].argument == "name":
            self.enrolled.setdefault(entries[verb].text, set()).add(actor)
        if verb in entries and VERBS[verb].argument == "program" and VERBS[verb].table:
            self.started.add(entries[verb].text)
        if verb == "drive" and verb in entries:
            self.driven.add(entries[verb].text)
            self.owners[entries.get("owner", entries[verb]).text] = None
            self.started |= {call.text for call in programs}
        if name := entries.get("as"):
            first = self.named.setdefault(name.text, draft)
            if first is not draft:
                line = first.entries["as"].key_place.line
                self.reader.add(
                    name.place, f"repeated `as` name {quote(name.text)}: it is also on line {line}"
                )

    def _step(self, draft: _Draft, outer: Step | None = None) -> Step:
        actor, name, node, entries, values, inner = draft
        verb = VERBS[name]
        if "owner" in entries:
            self._owner(entries["owner"])
        elif (
            actor == FINALLY
            and verb.table
            and "owner" in verb.options
            and name != "drive"
            and not node.get("owner")
        ):
            self.reader.add(node.place, f"a `{name}` step under `finally` needs an `owner`")
        if name == "streamed" and not self.sink:
            self.reader.add(node.place, "`streamed` needs `sink: true` at the top of the file")
        step_verb, argument = self._argument(draft) if values else (name, None)
        budget = values.get("grace") or values.get("window")
        until = None if name == "until" else entries.get("until")
        if "retry" in entries and not node.get("until"):
            self.reader.add(entries["retry"].key_place, "`retry` needs `until`")
        if until and values.get("held"):
            self.reader.add(until.key_place, "a step cannot wait `until` something while the table is `held`")
        if parent := entries.get("parent"):
            self._known(parent.text, parent.place, "driven run", self.driven)
        expected, awaited = [
            Pattern(self._pattern(name, given, actor), given.place) if given else None
            for given in (entries.get("expect"), until)
        ]
        script = (
            ScriptReader(self.reader, self._program).read(node, entries, values) if name == "drive" else None
        )
        default_what = str(argument) if "what" in verb.options else ""
        step = Step(
            verb=step_verb,
            arg=argument,
            place=node.place,
            owner=values.get("owner") or (str(argument) if name == "drive" else actor),
            scope=entries["scope"].text if "scope" in entries else outer.scope if outer else "main",
            what=entries["what"].text if "what" in entries else default_what,
            backlog=outer.backlog if outer else self._backlog(draft),
            owner_given="owner" in entries,
            name=values.get("as"),
            expect=expected,
            until=awaited,
            retry=retry.budget() if (retry := values.get("retry")) else PollBudget.DEFAULT,
            by_name=self._is_by_name(name, argument),
            budget=budget and budget.budget(),
            busy=bool(values.get("busy")),
            start=(start := values.get("start")) and (start.out, start.err),
            held=bool(values.get("held")),
            script=script._replace(parent=outer.arg) if script and outer else script,
        )
        if step.name is not None:
            self._made[step.name] = actor
        return replace(step, inner=tuple([self._step(each, step) for each in inner])) if inner else step

    def _is_by_name(self, verb: str, argument: Any) -> bool:
        """A handle, a program or an enrolled name goes before an `as` name that is spelt alike."""
        others = {"handle": self.programs, "run": self.enrolled}.get(VERBS[verb].argument)
        if others is None or argument in others or shapes.HANDLE.fullmatch(str(argument)):
            return False
        return argument in self.named

    def _argument(self, draft: _Draft) -> tuple[str, Any]:
        node, value = draft.entries[draft.verb], draft.values["argument"]
        is_id = shapes.HANDLE.fullmatch(node.text)
        match VERBS[draft.verb].argument:
            case "scope" if value == "/":
                value = None
            case "owner":
                self._owner(node)
            case "program":
                self._program(node)
            case "handle" | "run" if self._is_by_name(draft.verb, value):
                self._handle_name(node)
            case "handle" if not is_id and value not in self.programs and self.named:
                self._known(value, node.place, "program or `as` name", [*self.programs, *self.named])
            case "handle" if not is_id:
                self._program(node)
            case "name" if is_id:
                self.reader.add(node.place, "a run's name must not look like a handle")
            case "run" if not is_id:
                self._known(value, node.place, "enrolled run", self.enrolled)
                if len(self.enrolled.get(value, ())) > 1:
                    self.reader.add(
                        node.place, f"several actors enrol {quote(value)}; give each its own name"
                    )
            case "event":
                if event := read_event(self.reader, node):
                    self._program(event[1])
                    return f"until_{event[0]}", event[1].text
        return draft.verb, value

    def _known(self, name: str, place: Place, kind: str, among: Collection[str]) -> bool:
        """For a name that steps bring in."""
        return name in among if self.incomplete else self.reader.known(name, place, kind, among)

    def _handle_name(self, node: Node) -> bool:
        """Whether it names a step that can give a handle."""
        if not self._known(node.text, node.place, "handle or `as` name", self.named):
            return False
        if (verb := self.named[node.text].verb) not in _GIVE_HANDLES:
            cause = (
                f"{quote(node.text)} names a `{verb}` step; only {listed(_GIVE_HANDLES)} give a new handle"
            )
            self.reader.add(node.place, cause)
        return verb in _GIVE_HANDLES

    def _owner(self, node: Node) -> None:
        if node.text not in self.owners and not self.incomplete:
            cause = f"unknown owner {quote(node.text)}: it is neither an actor nor the `owner` of a call"
            self.reader.add(node.place, cause, node.text, self.owners)

    def _program(self, node: Node) -> None:
        known = self.reader.known(node.text, node.place, "program", self.programs)
        if known and node.text in self.unstarted:
            self.reader.add(node.place, f"no step starts the program {quote(node.text)}")

    def _backlog(self, draft: _Draft) -> str:
        if given := draft.entries.get("backlog"):
            self.reader.known(given.text, given.place, "backlog", self.backlogs)
            return given.text
        if VERBS[draft.verb].table and len(self.backlogs) > 1 and not draft.node.get("backlog"):
            cause = f"with several tables, `{draft.verb}` needs a `backlog`: one of {listed(self.backlogs)}"
            self.reader.add(draft.node.place, cause)
        return next(iter(self.backlogs))

    def _pattern(self, verb: str, node: Node, actor: str) -> Any:
        def check_handle_name(name: Node) -> None:
            self.names_handles = True
            if (
                self._handle_name(name)
                and actor != self._made.get(name.text)
                and not (actor == FINALLY and name.text in self._made)
            ):
                cause = "may have no handle yet: use it later in its actor, in `finally` or in `outcomes`"
                self.reader.add(name.place, f"{quote(name.text)} {cause}")

        if node.value == {}:
            self.reader.add(
                node.place, "`{}` matches any mapping; list a key, with null if it must be absent"
            )
            return {}
        return VERBS[verb].shape.pattern(
            node, Context(self.reader, self.owners, check_handle_name, self.longest_output)
        )
