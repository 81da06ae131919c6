ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif

.PHONY: demo test test-slow bench coverage docs constraints

demo: .venv/installed
	$(BIN)/calcheck assess --config configs/demo.yaml

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto --dist worksteal -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal -m slow

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

coverage: .venv/installed
	$(BIN)/python -m benchmarks.coverage $(ARGS)

docs: .venv/installed-dev
	$(BIN)/python -m docs.make_reference
	$(BIN)/python -m docs.make_keywords
	$(BIN)/python -m docs.make_examples

constraints:
	$(PYTHON) -m venv --clear build/latest
	build/latest/$(notdir $(BIN))/python -m pip install --quiet ".[dev]"
	build/latest/$(notdir $(BIN))/python -m pip list --format freeze --exclude calcheck --exclude pip > constraints.txt

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q calcheck
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable ".[$*]"
	$(BIN)/python -m compileall -q calcheck
	touch $@ .venv/installed
