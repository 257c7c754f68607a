PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PIN := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra compute --extra mcp --extra postgres

.PHONY: run test pytest lint demo chaos bench pins

run: .venv/.run
	@$(BIN)/threadpad

test: lint pytest

pytest: .venv/.dev
	$(BIN)/pytest -q -n 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/.run
	@$(BIN)/python -m tests.demo

chaos: .venv/.dev
	$(BIN)/python -m tests.benchmarks.chaos $(ARGS)

bench: .venv/.bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Needs uv.
pins:
	$(PIN) --extra dev --extra bench -o requirements-bench.txt
	$(PIN) -c requirements-bench.txt --extra dev -o requirements-dev.txt
	$(PIN) -c requirements-bench.txt -o requirements.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Threadpad needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.run: requirements.txt pyproject.toml | $(BIN)/python
	@echo "Installing into .venv. This takes a minute, once." >&2
	@$(INSTALL) -r requirements.txt >&2
	@$(INSTALL) --no-deps -e . >&2
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: requirements-%.txt .venv/.run
	$(INSTALL) -r $<
	@touch $@
