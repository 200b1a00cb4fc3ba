PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt
BENCHES = checkout tickets extraction upvote

OLDEST = $(VENV)/oldest
OLDEST_TESTS = tests/attach tests/request/test_records.py tests/runtime/test_contracts.py \
	tests/gate/test_bad_input.py -k "not example_runs and not imports_no_other and not the_commands"

.PHONY: demo test test-oldest lint gate baselines

demo: $(VENV)/.core
	$(BIN)/python harness_lab/assemble.py --sweep 12 --write-evidence

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto --dist worksteal

test-oldest: $(OLDEST)/.installed
	$(OLDEST)/bin/python -m pytest -n auto $(OLDEST_TESTS)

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

# uv does in seconds what takes pip a minute.
$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) uv
	$(BIN)/python -m uv pip install --quiet --python $(VENV) --constraint constraints.txt \
		--editable ".[dev]"
	touch $@ $(VENV)/.core

$(OLDEST)/.installed: constraints-oldest.txt $(VENV)/.dev
	$(BIN)/python -m uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	awk -F== '!seen[$$1]++' constraints-oldest.txt constraints.txt > $(OLDEST)/pins.txt
	$(BIN)/python -m uv pip install --quiet --python $(OLDEST) --constraint $(OLDEST)/pins.txt \
		--editable ".[langgraph,openai-agents,proxy,pydantic-ai]" anthropic pytest-xdist
	touch $@
