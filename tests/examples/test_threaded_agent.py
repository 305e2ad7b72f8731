import shutil


def test_the_example_finds_the_race_and_passes_the_fixed_agent(pytester, pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "examples/threaded_agent", pytester.path, dirs_exist_ok=True)
    result = pytester.runpytest_subprocess("--runxfail", "-rA")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        [
            "*a command outlived the stop*",
            "*agent_loop.py:* finds stopped clear*",
            "*agent_loop.py:* halt lab*",
            "*agent_loop.py:* run server*",
        ]
    )
    result.stdout.fnmatch_lines(["PASSED *[[]FixedAgent[]]"])
