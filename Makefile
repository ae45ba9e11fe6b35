PYTHON ?= python3
BIN := .venv/bin
# The demo needs only the package; everything else needs the development tools too.
PACKAGE := .venv/.package
TOOLS := .venv/.tools

.PHONY: demo install test test-slow test-all lint docs

demo: $(PACKAGE)
	$(BIN)/ofal demo

install: $(TOOLS)

test: $(TOOLS)
	$(BIN)/python -m pytest -m "not slow"

test-slow: $(TOOLS)
	$(BIN)/python -m pytest -m slow

test-all: $(TOOLS)
	$(BIN)/python -m pytest

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(TOOLS)
	$(BIN)/sphinx-build --quiet --fail-on-warning docs docs/_build

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(PACKAGE): setup.cfg | $(BIN)/pip
	$(BIN)/python -m pip install --editable .
	touch $@

$(TOOLS): setup.cfg | $(BIN)/pip
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@ $(PACKAGE)
