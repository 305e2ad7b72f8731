"""Reads the script of a `drive` step."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from backlog_sim.harness.script import Interruption, RunScript
from backlog_sim.scenario.document import Node
from backlog_sim.scenario.forms import FailingCallForm, InterruptionForm
from backlog_sim.scenario.reader import Entries, Reader


def programs_in(waves: Node | None) -> Iterator[Node]:
    """Whatever is malformed is left for `read_script` to report."""
    for wave in waves.value if waves and isinstance(waves.value, list) else ():
        if isinstance(wave.value, list):
            yield from (call for call in wave.value if call.is_scalar)


def read_script(
    reader: Reader, entries: Entries, values: Mapping[str, Any], check_program: Callable[[Node], None]
) -> RunScript:
    waves = tuple(
        tuple(_read_call(reader, call, check_program) for call in reader.items(wave, "a wave"))
        for wave in reader.items(entries.get("waves"), "`waves`")
    )
    interruptions = [
        _read_interruption(reader, node, waves)
        for node in reader.items(entries.get("interruptions"), "`interruptions`")
    ]
    given = {key: values[key] for key in RunScript._fields[2:] if key in entries and key in values}
    return RunScript(waves, tuple(filter(None, interruptions)), **given)


def _read_call(reader: Reader, node: Node, check_program: Callable[[Node], None]) -> str | None:
    if node.is_scalar:
        check_program(node)
        return node.text
    form, entries = reader.form(FailingCallForm, node, "a call that is not a program's name")
    if form is not None and not form.fails:
        reader.add(entries["fails"].place, "`fails` can only be true; a call that works is a program's name")
    return None


def _read_interruption(
    reader: Reader, node: Node, waves: tuple[tuple[str | None, ...], ...]
) -> Interruption | None:
    form, entries = reader.form(InterruptionForm, node, "an interruption")
    if form is None or not reader.one_of(node, entries, ("steer", "cancel"), "an interruption"):
        return None
    calls = len(waves[form.turn - 1]) if form.turn <= len(waves) else 0
    if "cancel" in entries and not form.cancel:
        reader.add(entries["cancel"].place, "`cancel` can only be true")
    if form.at != "before_call" and "call" in entries:
        reader.add(entries["call"].key_place, "`call` goes only with `at: before_call`")
    elif form.at == "before_call" and form.call > calls:
        reader.add(node.place, f"turn {form.turn} has {calls} calls, so this would never be delivered")
    return Interruption(form.at, form.turn, form.call if form.at == "before_call" else None, form.steer)
