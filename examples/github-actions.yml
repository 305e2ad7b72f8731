# Copy to .github/workflows/. It expects backlog-sim and pytest-xdist in requirements-dev.txt.
name: interleavings

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements-dev.txt

      # With pytest's cache, the schedule that failed in the last run is tried first.
      - uses: actions/cache/restore@v4
        with:
          path: .pytest_cache
          key: pytest-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: pytest-

      - run: pytest -n auto --junitxml=reports/junit.xml --backlog-trace-dir=reports/traces

      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: .pytest_cache
          key: pytest-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports/
