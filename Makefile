PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-lm lint docs app bench figures
.SECONDARY:

demo: $(VENV)/.base
	$(BIN)/learnscape transmit two-languages --graph karate --schedule random --start rarest --steps 10000 --seed 1 --out out/karate
	@echo
	$(BIN)/learnscape interact naming --graph small-world --seed 1 --out out/naming
	@echo
	$(BIN)/learnscape evolve --seed 1 --out out/sunspots

test: $(VENV)/.dev+app+cluster
	$(BIN)/pytest -q -n 2

# These tests need torch, and download a model of 270 MB.
test-lm: $(VENV)/.dev+lm
	LEARNSCAPE_DOWNLOAD_MODEL=1 $(BIN)/pytest -q tests/agents/tasks/language_models

lint: $(VENV)/.dev+app+cluster
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.typing $(BIN)/lint-imports --no-cache

# Any warning, such as a broken link or a malformed docstring, is an error.
docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs out/site
	@echo "Open out/site/index.html"

app: $(VENV)/.app
	$(BIN)/learnscape app

bench: $(VENV)/.dev+app+cluster+lm+bench
	$(BIN)/python benchmarks/everything.py

figures: $(VENV)/.dev+app+cluster
	$(BIN)/python docs/page_examples.py
	$(BIN)/python docs/published.py
	$(BIN)/python examples/structure_figures.py out docs/images
	PYTHONPATH=benchmarks $(BIN)/python docs/screenshots.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

# The name of the stamp lists the extras to install.
comma := ,
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(subst +,$(comma),$*)]"
	@touch $@ $(VENV)/.base
