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
    {{bin}}/pytest -n 3 {{args}}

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
