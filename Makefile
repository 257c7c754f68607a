# The newest Python that the pins have wheels for, on the path or in pyenv. The sandbox needs 3.12 or later.
VERSIONS := 3.14 3.13 3.12 3.11
PYTHON ?= $(shell for v in $(VERSIONS); do \
	for p in python$$v "$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/$$v.*[0-9]/bin/python; do \
		"$$p" -c 'import ensurepip, sqlite3, ssl' 2>/dev/null && echo "$$p" && exit; \
	done; done; echo python3)
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PIN := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra anthropic --extra compute --extra mcp --extra otel --extra postgres

.PHONY: run test pytest lint oldest demo chaos together bench eval ollama conformance which-python pins

run: $(VENV)/.run
	@$(BIN)/threadpad

test: lint pytest

pytest: $(VENV)/.dev
	$(BIN)/pytest -q -n 4 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# That 3.11, which has no sandbox, installs and answers.
oldest:
	$(MAKE) VERSIONS=3.11 VENV=.venv-3.11 .venv-3.11/.run
	.venv-3.11/bin/python -m tests.oldest

demo: $(VENV)/.run
	@$(BIN)/python -m tests.demo

chaos: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks.chaos $(ARGS)

# TOGETHER_SEEDS="7 8" TOGETHER_STEPS=1000 make together ARGS="-k sqlite"
together: $(VENV)/.dev
	TOGETHER_SEEDS="$${TOGETHER_SEEDS:-1 2 3 4 5}" TOGETHER_STEPS=$${TOGETHER_STEPS:-300} \
		$(BIN)/pytest -q --every-pair --timeout 0 tests/together $(ARGS)

bench: $(VENV)/.bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

which-python:
	@echo $(PYTHON)

eval: $(VENV)/.dev
	$(BIN)/python -m tests.evaluation $(ARGS)

# Needs `ollama` on the path, and a model in it: ARGS="--model NAME".
ollama: $(VENV)/.dev
	$(BIN)/python -m tests.on_ollama $(ARGS)

# Needs Node 22 and npm on the path. ARGS="--only auth/scope" runs some.
conformance: $(VENV)/.dev
	$(BIN)/python -m tests.conformance $(ARGS)

# Needs uv.
pins:
	$(PIN) --extra dev --extra bench -o requirements-bench.txt
	$(PIN) -c requirements-bench.txt --extra dev -o requirements-dev.txt
	$(PIN) -c requirements-bench.txt -o requirements.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Threadpad needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }

# paper-xlsx has the same files as openpyxl, so removing either breaks the other.
$(VENV)/.run: requirements.txt pyproject.toml | $(BIN)/python
	@echo "Installing into $(VENV). This takes a minute, once." >&2
	@$(BIN)/python -m pip uninstall --quiet --quiet --yes openpyxl paper-xlsx >&2
	@$(INSTALL) -r requirements.txt >&2
	@$(INSTALL) --no-deps -e . >&2
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: requirements-%.txt $(VENV)/.run
	$(INSTALL) -r $<
	@touch $@
