import re
from pathlib import Path

MANUAL = (Path(__file__).parents[3] / "docs" / "pytest.md").read_text()


def test_its_examples_pass(run, write):
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)):
        write(f"test_{number}.py", code)
    result = run()
    result.assert_outcomes(passed=3)
    result.stdout.fnmatch_lines(["not exhaustive: *test_many_writers (sampled, 200 executions)"])


def test_it_names_exactly_the_options_that_there_are(run):
    option = re.compile(r"--backlog-[a-z-]+")
    assert set(option.findall(MANUAL)) == set(option.findall(run("--help").stdout.str()))
