"""The page of `--html`, in a browser."""

from dataclasses import replace

import pytest

from backlog_sim.defects import DEFECTS
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.replay import follow
from backlog_sim.harness.search import CheckedExecutor
from backlog_sim.report import html
from backlog_sim.report.html.state import TableView
from backlog_sim.report.json import ReportEntry
from backlog_sim.run.compiled import CompiledScenario
from backlog_sim.run.runner import Implementation, Result
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.load import load_file
from tests.backlog_sim.playing import play, scenario_of
from tests.backlog_sim.scenario.helpers import BUNDLED

RACE = """
    rules: [H3]
    window: {polls: 3, interval_ms: 20}
    programs: {server: [hang]}
    actors:
      alice: [{run: server, scope: lab}]
      operator: [halt: lab]
"""
MARKUP = "</script><script>window.ran=1</script><img src=x onerror='window.ran=1'>"


@pytest.fixture(scope="module")
def missed_halt():
    return play(RACE, DEFECTS["spawn-before-entry"].backend())


@pytest.fixture
def show(page, tmp_path):
    def show(*results, notes=()):
        file = tmp_path / "report.html"
        entries = [each if isinstance(each, ReportEntry) else ReportEntry(each) for each in results]
        file.write_text(html.page(entries, notes), encoding="utf-8")
        page.goto(file.as_uri())

    return show


def current(page):
    return page.locator("[open] [aria-current] td > div").inner_text()


def section(page, name):
    return page.locator(f"[open] [data-section={name}]").inner_text()


def test_it_opens_on_the_failing_step_and_asks_for_no_other_file(page, show, missed_halt):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(ReportEntry(missed_halt, "backlog-sim run it"))
    assert "Rule H3 is broken" in current(page)
    assert "must stop" in section(page, "members")
    assert section(page, "processes").split()[:2] == ["server", "running"]
    assert page.get_by_text("backlog-sim run it").is_visible()
    assert page.get_by_text("{actor: alice, until: spawn}").is_visible()
    assert requests == [page.url]


def test_buttons_keys_and_rows_step_through_it(page, show, missed_halt):
    show(missed_halt)
    page.get_by_role("button", name="Start").click()
    assert (current(page), section(page, "members")) == ("run server line 6", "")
    page.get_by_role("button", name="Next").click()
    assert "starting" in section(page, "members")
    page.keyboard.press("ArrowRight")
    assert section(page, "processes") == ""
    page.keyboard.press("ArrowDown")
    assert current(page) == "spawns server"
    assert "running" in section(page, "processes")
    page.get_by_text("halt lab line").click()
    assert "operator" in section(page, "calls")
    page.keyboard.press("Home")
    page.keyboard.press("ArrowLeft")
    assert page.locator("output").inner_text().startswith("Step 1 of")
    page.keyboard.press("End")
    assert "is broken" in current(page)


def test_a_link_opens_a_later_failure_and_the_keys_follow(page, show, missed_halt):
    show(missed_halt, replace(missed_halt, scenario=replace(missed_halt.scenario, name="second")))
    page.locator("#cases").get_by_text("second").click()
    page.locator("#failure-2 [aria-current]").wait_for()
    page.keyboard.press("ArrowLeft")
    assert [page.locator(f"#failure-{n} .failing[aria-current]").count() for n in (1, 2)] == [1, 0]


def test_markup_in_a_scenario_stays_text(page, show):
    name = "<img/src=x/onerror='window.ran=1'"
    result = play(f"""
        name: "{MARKUP}\\u202e"
        programs: {{"{name}": [out: "{MARKUP}"]}}
        actors:
          "{name}":
            - {{enrol: r, what: "{MARKUP}"}}
            - {{run: "{name}", expect: {{stdout: "<b>"}}}}
    """)
    foreign = replace(result, implementation=Implementation(MARKUP, "core", "seams"))
    show(ReportEntry(foreign, MARKUP), notes=[MARKUP])
    assert MARKUP in section(page, "members")
    assert f"{MARKUP}\\u202e" in page.locator(".failure > summary").inner_text()
    assert f"{MARKUP}: core profile" in page.locator("header").inner_text()
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize(("width", "stacked"), [(360, True), (1300, False)])
def test_it_fits_the_window(page, show, missed_halt, width, stacked):
    page.set_viewport_size({"width": width, "height": 800})
    show(ReportEntry(missed_halt, "backlog-sim run " + "x" * 200))
    page.locator(".lanes thead").wait_for(state="hidden" if stacked else "visible")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_each_rule_gets_the_verdict_of_its_cases(page, show, missed_halt):
    def naming(rule):
        return scenario_of(RACE.replace("H3", rule))

    show(
        missed_halt,
        Result(naming("H1"), "passed", 5),
        Result(naming("R1"), "skipped", reason="no release", excuse="unsupported"),
        Result(naming("W2"), "failed", failure=Failure("adapter", "it hung")),
    )
    badges = [page.locator(f"#rule-{id} .badge").inner_text() for id in ("H3", "H1", "R1", "W2", "A1")]
    assert badges == ["failed", "passed", "unsupported", "inconclusive", "untested"]
    assert "1 passed without an exhaustive search" in page.locator("header").inner_text()
    assert "unsupported: no release" in page.locator("#case-3").inner_text()


def test_a_long_timeline_keeps_its_end(page, show, missed_halt, monkeypatch):
    monkeypatch.setattr(html, "MOST_STEPS", 4)
    show(missed_halt)
    assert page.locator("output").inner_text() == "Step 4 of 4"
    assert "must stop" in section(page, "members")
    assert page.get_by_text("steps are left out").is_visible()


def test_the_keys_move_the_timeline_in_view_or_of_two_the_one_last_clicked(page, show, missed_halt):
    def moved_by_a_key():
        before = page.locator("output").all_inner_texts()
        page.keyboard.press("ArrowLeft")
        after = page.locator("output").all_inner_texts()
        [moved] = [n for n in (1, 2) if before[n - 1] != after[n - 1]]
        page.locator(f"#failure-{moved} .steered").wait_for()
        return moved

    page.set_viewport_size({"width": 1300, "height": 500})
    show(missed_halt, missed_halt)
    page.locator("#failure-2 > summary").click()
    page.locator("#failure-2 .failing[aria-current]").click()
    for n in (1, 2, 1):
        page.locator(f"#failure-{n} .player").evaluate("(player) => player.scrollIntoView()")
        assert moved_by_a_key() == n
    page.set_viewport_size({"width": 1300, "height": 3000})
    for n in (2, 1):
        page.locator(f"#failure-{n} .message").click()
        assert moved_by_a_key() == n


@pytest.mark.parametrize("secure", [True, False])
def test_the_command_and_the_schedule_have_copy_buttons(page, show, missed_halt, secure):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    command = "backlog-sim run 'a <b>&.yaml' --replay 3:operator"
    show(ReportEntry(missed_halt, command))
    page.evaluate("void (window.clipboard = navigator.clipboard)")
    page.evaluate("void (window.setTimeout = () => {})")  # or "Copied" could go before a busy machine sees it
    if not secure:
        page.evaluate("delete Navigator.prototype.clipboard")
    for box, text in zip(page.locator(".again > div").all(), [command, missed_halt.schedule], strict=True):
        box.get_by_role("button", name="Copy", exact=True).click()
        box.get_by_role("button", name="Copied").wait_for()
        assert page.evaluate("clipboard.readText()") == text


def test_inconclusive_is_explained_and_a_failure_with_no_rule_lists_its_files_rules(page, show, missed_halt):
    show(
        play(RACE.replace("H3", "H2").replace("[halt: lab]", "[{halt: lab, expect: 7}]")),
        replace(missed_halt, scenario=scenario_of(RACE.replace("H3", "H1"))),
        Result(scenario_of(RACE.replace("H3", "W2")), "failed", failure=Failure("budget", "too many")),
        Result(
            scenario_of(RACE.replace("H3", "R1")), "skipped", reason="a take was off", excuse="inconclusive"
        ),
    )
    assert page.locator("#failure-1 .rule a").inner_text().startswith("H2: ")
    assert page.locator(".legend dt").all_inner_texts() == ["failed", "inconclusive", "untested"]
    assert page.get_by_text("Not shown to hold, nor to be broken").is_visible()
    for rule, why in [("H1", "it broke H3 first"), ("W2", "search is too large"), ("R1", "a take was off")]:
        assert why in page.locator(f"#rule-{rule}").text_content()
    assert "Inconclusive" not in page.locator("#rule-H2").text_content()


CHANGES_OF_A_STEP = """() => {
    const observer = new MutationObserver(() => {});
    observer.observe(document.body, {subtree: true, childList: true, attributes: true});
    document.querySelector("[data-go=back]").click();
    return observer.takeRecords().length;
}"""


def test_a_long_wide_timeline_has_few_elements_and_a_step_changes_few(page, show):
    actors = ", ".join(f"a{n}: [run: server]" for n in range(30))
    text = f"programs: {{server: [hang]}}\nactors: {{{actors}}}\nfinally: [{{halt: main, expect: 0}}]"
    show(play(text + "\nwindow: {polls: 0}", shrink_budget=0))
    rows = page.locator(".lanes tbody tr").count()
    assert rows > 150
    assert page.locator(".lanes tbody *").count() < 10 * rows
    assert page.evaluate(CHANGES_OF_A_STEP) < 20


FAINT_TEXT = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const luminance = (colours) => {
        for (const [colour, opacity] of colours) {
            Object.assign(canvas, {fillStyle: colour, globalAlpha: opacity});
            canvas.fillRect(0, 0, 1, 1);
        }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => c / 255)
            .map((c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const texts = [...document.querySelectorAll("body *")].filter((element) => element.checkVisibility()
        && [...element.childNodes].some((node) => node instanceof Text && node.data.trim()));
    return [texts.length, texts.filter((element) => {
        const styles = [];
        for (let each = element; each; each = each.parentElement) styles.unshift(getComputedStyle(each));
        let opacity = 1;
        const behind = styles.map((style) => [style.backgroundColor, opacity *= style.opacity]);
        const ratio = luminance([...behind, [styles.at(-1).color, opacity]]) / luminance(behind);
        return Math.max(ratio, 1 / ratio) < 4.5;
    }).map((element) => element.outerHTML.slice(0, 80))];
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_aa_asks_for(page, show, missed_halt, scheme):
    page.emulate_media(color_scheme=scheme)
    unmet = play(RACE.replace("[halt: lab]", "[{halt: lab, expect: 7}]").replace("H3", "H2"))
    other = replace(missed_halt, scenario=scenario_of(RACE.replace("H3", "H1")))
    show(other, unmet, Result(scenario_of(RACE.replace("H3", "W2")), "passed"), notes=["a note"])
    page.locator("#failure-2 > summary").click()
    page.locator("#failure-2").get_by_role("button", name="Start").click()
    looked_at, faint = page.evaluate(FAINT_TEXT)
    assert looked_at > 200
    assert faint == []


def test_the_members_shown_are_as_many_as_the_table_lists():
    compared = 0
    for scenario in [s for path in BUNDLED if "standing: /" in path.read_text() for s in load_file(path)]:
        log = follow(CheckedExecutor(CompiledScenario(scenario, Backend())), {})[0].log
        state, calls = TableView(), {}
        for event in log if len(scenario.backlogs) == 1 else ():
            state.see(event)
            if event.kind == "call":
                calls[event.who] = (event.data.verb, event.data.scope)
            elif (
                event.kind == "return"
                and calls[event.who] == ("standing", None)
                and type(event.data) is tuple
            ):
                members = [item for item in state.items() if item.section == "members"]
                assert len(members) == len(event.data), scenario.file
                compared += 1
    assert compared > 30
