PYTHON ?= python3
BIN := .venv/bin
# The demo needs only the package; everything else needs the development tools too.
PACKAGE := .venv/.package
TOOLS := .venv/.tools
OLDEST := .venv/oldest
# The tests' models are tiny, so processes use the cores better than threads do.
WORKERS ?= 2
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
PYTEST := -m pytest --numprocesses $(WORKERS) --dist worksteal
# The oldest environment is installed without bytecode, and would be compiled at every start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install install-oldest test test-slow test-all test-oldest lint docs

demo: $(PACKAGE)
	$(BIN)/ofal demo

install: $(TOOLS)

install-oldest: $(OLDEST)/.checked

test: $(TOOLS)
	$(ONE_THREAD) $(BIN)/python $(PYTEST) -m "not slow"

test-slow: $(TOOLS)
	$(ONE_THREAD) $(BIN)/python $(PYTEST) -m slow

test-all: $(TOOLS)
	$(ONE_THREAD) $(BIN)/python $(PYTEST)

test-oldest: install-oldest
	$(ONE_THREAD) $(OLDEST)/bin/python $(PYTEST) -m "not slow"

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

$(OLDEST)/.checked: .ci/oldest.py $(TOOLS)
	$(ONE_THREAD) $(BIN)/python .ci/oldest.py $(OLDEST)
	touch $@
