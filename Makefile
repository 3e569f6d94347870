# DATA is an optional folder of public data sets, for the tests that use them.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test bench
.PRECIOUS: $(VENV)/.%-installed

demo: $(VENV)/.core-installed
	$(BIN)/smoothslice compare examples/benign.csv examples/malignant.csv

test: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 $(if $(DATA),--data=$(DATA))

bench: $(VENV)/.bench-installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/sliced.py
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/limits.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.%-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".$(if $(filter core,$*),,[$*])"
	touch $@
