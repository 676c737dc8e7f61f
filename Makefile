# Each target installs what it needs into one virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: examples test firefox outlines docs lint bench sheet

examples: $(VENV)/has-base
	$(BIN)/sphinx-build -W -q examples examples/_build/html
	$(BIN)/sphinx-build -W -q examples/zoo examples/_build/zoo
	@echo "Open examples/_build/html/index.html and examples/_build/zoo/index.html"

test: $(VENV)/has-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

firefox: $(VENV)/has-test
	SPHINX_ONNX_BROWSER=firefox $(BIN)/pytest -q -n 2 -m "not emulates" tests/viewer

outlines: $(VENV)/has-test
	$(BIN)/python tests/outlines.py

docs: $(VENV)/has-docs
	$(BIN)/sphinx-build -W -q docs docs/_build/html
	@echo "Open docs/_build/html/index.html"

lint: $(VENV)/has-lint node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

bench: $(VENV)/has-bench
	$(BIN)/python benchmarks/run.py $(MODELS)

sheet: $(VENV)/has-base
	$(BIN)/python tools/contact_sheet.py $(or $(MODELS),examples/models)

node_modules: package.json
	npm install --silent --no-package-lock --no-audit --no-fund
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".$(if $(filter base,$*),,[$*])" $(PINS)
	@touch $@
