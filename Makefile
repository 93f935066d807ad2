PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: test lint test-quick test-slow demo bench

# Without cached byte code, each test process would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

test: $(READY)
	@$(MAKE) --no-print-directory --jobs 2 lint test-quick

test-quick: $(READY)
	$(BIN)/pytest -q -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: $(READY)
	tests/support/install-tools
	$(BIN)/pytest -q -n auto -m slow

demo: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" examples/demo/run

bench: $(READY)
	tests/support/install-tools
	$(BIN)/python -m tests.bench

$(READY): pyproject.toml
	@echo "Installing chit and its development tools in .venv. The first time takes a while."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
