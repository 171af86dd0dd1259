PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

.PHONY: demo test lint full-test bench

demo: .venv/.core
	$(BIN)/sayso demo

test: .venv/.dev
	$(BIN)/pytest -n 4

# Also needs Chromium, Node, git and PgBouncer.
full-test: .venv/.ecosystem
	cd tests/node && npm install --no-audit --no-fund --loglevel error
	cd examples/typescript && npm install --no-audit --no-fund --loglevel error
	$(BIN)/pytest -n 3 -m 'browser or ecosystem or slow'

lint: .venv/.ecosystem
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.ecosystem
	$(BIN)/python -m benchmarks.compare

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/.dev .venv/.ecosystem: .venv/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[$*]'
	touch $@
