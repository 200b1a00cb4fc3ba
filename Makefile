PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt
BENCHES = checkout tickets extraction upvote

.PHONY: demo test lint gate baselines

demo: $(VENV)/.core
	$(BIN)/python harness_lab/assemble.py --sweep 12 --write-evidence

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gate: $(VENV)/.core
	set -e; for bench in $(BENCHES); do \
		$(BIN)/harness-lab check $$bench --baseline contracts/$$bench.baseline.json $(UPDATE); \
	done

baselines:
	$(MAKE) gate UPDATE=--update

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@ $(VENV)/.core
