bin := ".venv/bin"

# List the recipes
default:
    @just --list

# Make .venv, with the project and its development tools
setup:
    python3 -m venv .venv
    {{bin}}/pip install -q -e '.[dev]'

[private]
ready:
    @test -x {{bin}}/pytest || {{just_executable()}} setup

# Run the tests
test *args: ready
    {{bin}}/pytest -n 4 {{args}}

# Run the larger forms of some tests, which CI leaves out
test-long *args: ready
    {{bin}}/pytest -n 2 -m long {{args}}

# Run the tests with every dependency at its lowest declared version. Needs uv
test-lowest *args:
    uv venv -q --clear --seed --python 3.11 .venv-lowest
    uv pip install -q -p .venv-lowest --resolution lowest-direct -e '.[dev]'
    .venv-lowest/bin/pytest -q tests/backlog/mcp
    # mcp needs a newer pydantic than the rest does, and pytest would take the newest pluggy.
    uv pip compile -q -p .venv-lowest --resolution lowest-direct --no-deps --extra fuzz --extra monitor pyproject.toml \
        | uv pip install -q -p .venv-lowest -r - pluggy==1.3.0
    .venv-lowest/bin/pytest -n 4 --ignore tests/backlog/mcp {{args}}

# Run the tests on another Python, given by its version or its path. Needs uv
test-on python *args:
    uv venv -q --clear --seed --python {{quote(python)}} .venv-other
    uv pip install -q -p .venv-other -e '.[dev]'
    .venv-other/bin/pytest -n 4 {{args}}

# Install a wheel, and the last commit by its git URL, in new environments. Try old pytests too. Needs uv
test-install *args: ready
    {{bin}}/pytest tests/installed/check_*.py {{args}}

# Lint, check the types, and check that imports run one way
check: ready
    {{bin}}/ruff check .
    {{bin}}/ruff format --check .
    {{bin}}/mypy --strict src
    {{bin}}/lint-imports

# Search every bundled scenario
scenarios *args: ready
    {{bin}}/backlog-sim run scenarios {{args}}

# Run one script of benchmarks/, on an idle machine
bench name="search": ready
    {{bin}}/pip install -q -e '.[bench]'
    {{bin}}/python benchmarks/{{name}}.py

# Build the wheel and the source archive into dist/
build: ready
    {{bin}}/python -m build
