PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench fuzz example

demo: $(VENV)/.run
	$(BIN)/spamd demo

test: $(VENV)/.run $(VENV)/.test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.run $(VENV)/.bench
	bench/with-corpora $(BIN)/python -m bench $(BENCH)

fuzz: $(VENV)/.bench
	$(BIN)/python -m bench.fuzz $(FUZZ)

example: $(VENV)/.run
	$(BIN)/python -m spamd.config.example >config/spamd.yaml
	$(BIN)/python -m spamd.config.reference >docs/settings.md

# Installing compiles the modules that have changed, each beside its source.
$(VENV)/.run: pyproject.toml hatch_build.py $(shell grep -o 'spamd/.*\.py' pyproject.toml)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test: pyproject.toml | $(VENV)/.run
	$(BIN)/pip install --quiet --editable '.[test]'
	@$(BIN)/pip install --quiet pymilter >/dev/null 2>&1 || echo "pymilter did not build (it needs libmilter-dev and a compiler); its test will be skipped"
	touch $@

$(VENV)/.bench: pyproject.toml | $(VENV)/.run
	$(BIN)/pip install --quiet --editable '.[bench]'
	touch $@

$(VENV)/.lint: pyproject.toml | $(VENV)/.run
	$(BIN)/pip install --quiet --editable '.[lint]'
	touch $@
