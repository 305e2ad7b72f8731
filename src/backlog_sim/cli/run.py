"""`backlog-sim run` and `conform`. Other commands build on `load`, `run_all` and `finish`."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NoReturn

import click

from backlog_sim.cli import options as flag
from backlog_sim.cli.check import load_with_notes, show_notes
from backlog_sim.cli.jobs import run_cases
from backlog_sim.cli.memory import hold_full_collections
from backlog_sim.cli.output import Progress, Reporter, echo, writing
from backlog_sim.cli.status import BAD_INPUT, FAILED, INTERRUPTED, PASSED
from backlog_sim.conformance.known import KnownFailures
from backlog_sim.engine.replay import from_token
from backlog_sim.engine.shards import MOST_SHARDS
from backlog_sim.report import trace
from backlog_sim.report.command import replay_command
from backlog_sim.report.conformance import case_name
from backlog_sim.report.json import ReportEntry
from backlog_sim.report.look import count
from backlog_sim.report.shards import shard_fields
from backlog_sim.report.summary import untested
from backlog_sim.run.runner import Result, unreached
from backlog_sim.scenario.bundled import bundled_folder
from backlog_sim.scenario.document import read_source
from backlog_sim.scenario.errors import BadInput, Mistake, ScenarioError, closest, quote
from backlog_sim.scenario.load import find_files
from backlog_sim.scenario.types import Scenario
from backlog_sim.session import Options

_DIFF_COLORS = {"+": "green", "-": "red", "@": "cyan"}


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if found is None or not 1 <= int(found[1]) <= int(found[2]) <= MOST_SHARDS:
        raise click.BadParameter(
            f"{text!r} is not I/N, such as 2/4, with I from 1 to N and N at most {MOST_SHARDS}"
        )
    return int(found[1]), int(found[2])


def _schedule(text: str) -> dict[int, str]:
    try:
        return from_token(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False))
@flag.search_options
@flag.backend_option
@flag.adapter_option
@flag.adapter_timeout_option
@click.option(
    "--known-failures",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Excuse the adapter's failures that this file lists.",
)
@click.option(
    "--write-known-failures", type=flag.FILE, metavar="FILE", help="List the adapter's failures here."
)
@click.option("--fail-inconclusive", is_flag=True, help="Exit 1 if a case of the adapter is inconclusive.")
@flag.defect_option
@click.option("--case", type=click.IntRange(min=1), metavar="N", help="Only this case of one file.")
@click.option(
    "--replay", type=_schedule, metavar="SCHEDULE", help="Run only the schedule that a report gave."
)
@click.option("--shard", type=_shard, metavar="I/N", help="Only part I of N of each search. See `merge`.")
@click.option("--jobs", "-j", type=click.IntRange(1, 256), default=1, metavar="N", help="Use N processes.")
@flag.trace_dir_option
@flag.output_options
@click.option("--update", is_flag=True, help="Fill in and correct the files' expect and outcomes.")
@click.option("--fail-fast", "-x", is_flag=True, help="Stop at the first case that fails.")
def run(
    paths: Sequence[str], case: int | None, jobs: int, update: bool, fail_fast: bool, **flags: Any
) -> None:
    """Run scenario files, and those in folders at any depth.

    Exits 0 if all passed, 1 if one failed, and 2 for bad input or nothing to run.
    """
    output = Reporter.taken_from(flags)
    rewrite = flags.pop("write_known_failures")
    fail_inconclusive = flags.pop("fail_inconclusive")
    options = checked(Options(**flags))
    if fail_inconclusive and options.adapter is None:
        raise click.UsageError("--fail-inconclusive needs --adapter")
    if rewrite is not None and (
        options.adapter is None or case or options.shard or options.replay is not None
    ):
        raise click.UsageError("--write-known-failures needs --adapter, and no --case, --shard or --replay")
    if fail_fast and (update or options.shard or rewrite):
        other = "--update" if update else "--shard" if options.shard else "--write-known-failures"
        raise click.UsageError(f"--fail-fast cannot go with {other}: it needs every case")
    if update and jobs > 1:
        raise click.UsageError("--update cannot go with --jobs: it rewrites one file at a time")
    if update:
        _update(paths, case, options, output)
    scenarios = load(paths, case)
    known = options.known_failures and KnownFailures.read(options.known_failures)
    stale = known.stale(scenarios if case is None else load(paths)) if known else []
    output.outlives_reader |= rewrite is not None
    rewritten = rewrite and _known_to_rewrite(rewrite)
    entries = run_all(scenarios, options, output, jobs, fail_fast)
    notes = [_rewrite_known(rewritten, [entry.result for entry in entries])] if rewritten else []
    if left := len(scenarios) - len(entries):
        notes.append(f"It stopped at the first failure, with {count(left, 'case')} not run.")
    finish([*entries, *map(ReportEntry, stale)], options, output, *notes, fail_inconclusive=fail_inconclusive)


def _update(paths: Sequence[str], case: int | None, options: Options, output: Reporter) -> NoReturn:
    """`run --update`. A mistake in any file stops it before the first is touched."""
    from backlog_sim.cli.authoring import update

    given = options.flags() | ({"--case"} if case is not None else set())
    other_table = "expectations are written only from backlog itself, in the simulator"
    part = "it has to see every schedule of every case"
    whys = dict.fromkeys(("--defect", "--adapter", "--backend real"), other_table)
    whys |= dict.fromkeys(("--shard", "--replay", "--strategy", "--preemptions", "--case"), part)
    if name := next((name for name in whys if name in given), None):
        raise click.UsageError(f"--update cannot go with {name}: {whys[name]}")
    files, entries = find_files(paths), []
    _for_each_file(files, lambda file: update.load(read_source(file), str(file)))

    def rewrite(file: Path) -> None:
        done = update.update(file, options.seed, options.max_executions)
        show_notes([result.scenario for result in done.results])
        for line in str(done).splitlines():
            click.secho(line, fg=_DIFF_COLORS.get(line[:1]), err=output.json)
        for result in done.results:
            entries.append(entry_of(result, options))
            output.show(entries[-1])

    _for_each_file(files, rewrite)
    finish(entries, options, output)


def _for_each_file(files: Sequence[Path], action: Callable[[Path], object]) -> None:
    """Goes on past a file with mistakes, and then exits with all that it met."""
    mistakes: list[Mistake] = []
    for file in files:
        try:
            action(file)
        except ScenarioError as error:
            mistakes += error.mistakes
    if mistakes:
        raise ScenarioError(mistakes)


def checked(options: Options) -> Options:
    if (conflict := options.conflict()) is not None:
        raise click.UsageError(conflict)
    return options


def load(paths: Sequence[str | Path], case: int | None = None) -> list[Scenario]:
    """Exits with every mistake in every file, before anything is run."""
    scenarios: list[Scenario] = []
    files = find_files(paths)
    _for_each_file(files, lambda file: scenarios.extend(load_with_notes(file)))
    if case is None:
        return scenarios
    if len(files) > 1:
        raise click.UsageError(f"--case needs one file, and there are {len(files)}")
    if case > len(scenarios):
        raise BadInput(
            f"{files[0]}:1:1: there is no case {case}; the file has {count(len(scenarios), 'case')}"
        )
    return [scenarios[case - 1]]


def run_all(
    scenarios: Sequence[Scenario],
    options: Options,
    output: Reporter,
    jobs: int = 1,
    fail_fast: bool = False,
) -> list[ReportEntry]:
    """Shows each result as it comes. Ctrl-C shows what there is, and exits."""
    if options.replay is not None and len(scenarios) > 1:
        raise click.UsageError(f"--replay needs one file and --case, as there are {len(scenarios)} cases")
    if options.trace_dir is not None:
        with writing(options.trace_dir):
            options.trace_dir.mkdir(parents=True, exist_ok=True)
        output.outlives_reader = True
    click.get_current_context().call_on_close(hold_full_collections())
    entries: list[ReportEntry] = []
    shown = Progress(len(scenarios), output.look.width, output.quiet)
    try:
        with shown, closing(run_cases(scenarios, options, jobs, shown.draw)) as ran:
            for result, used in ran:
                failure = result.failure
                if failure is not None and failure.kind == "adapter" and result.implementation is None:
                    # An adapter that has never said hello is bad input, and would fail every case alike.
                    raise BadInput("\n  ".join((failure.message, *failure.details)))
                entries.append(entry_of(result, used))
                shown.case_done()
                output.show(entries[-1])
                if fail_fast and entries[-1].result.verdict == "failed":
                    break
    except KeyboardInterrupt:
        # No report is written, as one of the finished cases alone would read as a pass.
        left = len(scenarios) - len(entries)
        if not output.json:
            output.tell(entries, unfinished=shown.executions)
        echo(f"Interrupted: {left:,} of {count(len(scenarios), 'case')} did not finish.", err=True)
        sys.exit(INTERRUPTED)
    return entries


def entry_of(result: Result, options: Options) -> ReportEntry:
    if result.failure is None:
        return ReportEntry(result)
    kept = None
    if options.trace_dir is not None:
        with writing(options.trace_dir):
            kept = trace.save(result, options, options.trace_dir)
    return ReportEntry(result, replay_command(result, options), kept)


def finish(
    entries: Sequence[ReportEntry],
    options: Options,
    output: Reporter,
    *notes: str,
    fail_inconclusive: bool = False,
) -> NoReturn:
    """Prints the summary, writes the reports and exits."""
    results = [entry.result for entry in entries]
    undecided = [result for result in results if fail_inconclusive and result.excuse == "inconclusive"]
    notes += tuple([f"This fails the run: {case_name(r)} is inconclusive. {r.reason}." for r in undecided])
    more = {} if options.shard is None else shard_fields(results, options, fail_inconclusive)
    status = output.conclude(entries, [*_notes(results, options), *notes], **more)
    if undecided and status == PASSED:
        sys.exit(FAILED)
    sys.exit(BAD_INPUT if _none_judged(results) else status)


def _none_judged(results: Sequence[Result]) -> bool:
    return all(result.verdict == "skipped" and result.excuse != "known failure" for result in results)


def _notes(results: Sequence[Result], options: Options) -> list[str]:
    notes = []
    verdicts = {result.verdict for result in results}
    if options.shard is not None:
        note = "This is shard {} of {}, and speaks only for its part of each search.".format(*options.shard)
        passed = [result for result in results if result.verdict == "passed"]
        if open_ := sum([unreached(result.scenario, result.marks) is not None for result in passed]):
            note += f" In {count(open_, 'case')}, it did not reach every outcome or fire every fault."
        notes.append(f"{note} For the verdict, give every shard's --json report to `backlog-sim merge`.")
    elif options.defect is not None and options.replay is None and "failed" not in verdicts:
        notes.append(f"The defect {options.defect} was not caught.")
    notes += dict.fromkeys([note for result in results for note in untested(result, options)])
    if _none_judged(results):
        notes.append("Every case was skipped, so nothing was checked.")
    return notes


def _known_to_rewrite(path: Path) -> KnownFailures:
    """The list to overwrite. An existing file must parse as one, so that no other file is lost."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        return KnownFailures.read(path) if path.exists() and path.stat().st_size else KnownFailures(path)


def _rewrite_known(known: KnownFailures, results: Sequence[Result]) -> str:
    """Writes the failing cases to the file, and returns a note for the report."""
    with writing(known.path):
        known.path.write_text(known.rewritten(results), encoding="utf-8")
    return f"{known.path} now lists {count(len(KnownFailures.read(known.path).entries), 'known failure')}."


_NOT_FOR_CONFORM = ("paths", "backend", "defect", "update")


@click.command(params=[option for option in run.params if option.name not in _NOT_FOR_CONFORM])
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.pass_context
def conform(context: click.Context, /, names: Sequence[str], **flags: Any) -> None:
    """Check another implementation against every bundled scenario, and give a verdict on each rule.

    A NAME picks a bundled folder or file, such as halt or halt/grace.yaml, and reports each case in full.

    Exits 0 if none failed, 1 if one did, and 2 for bad input or if none could be judged.
    """
    if flags["adapter"] is None:
        raise click.UsageError(
            "Missing option '--adapter'. To see a run, try --adapter \"backlog-sim adapter\"."
        )
    paths = [str(_bundled(name)) for name in names or ["."]]
    context.invoke(run, paths=paths, brief=not names, **flags)


def _bundled(name: str) -> Path:
    folder = bundled_folder()
    files = [path.relative_to(folder) for path in folder.rglob("*.yaml")]
    known = {str(path): folder / path for file in files for path in (file, *file.parents)}
    if found := known.get(str(Path(name))) or known.get(f"{Path(name)}.yaml"):
        return found
    near = closest(f"{name.removesuffix('.yaml')}.yaml", known) or closest(name, known)
    hint = f"did you mean {near}?" if near else "`backlog-sim run` takes files of your own"
    raise click.UsageError(f"there is no bundled scenario {quote(name)}; {hint}")
