# DATA is an optional folder of public data sets, for the tests that use them.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
TIMED = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python

.PHONY: demo test docs experiments bench test-gpu bench-gpu
.PRECIOUS: $(VENV)/.%-installed

demo: $(VENV)/.core-installed
	$(BIN)/smoothslice compare examples/benign.csv examples/malignant.csv

test: $(VENV)/.dev-installed $(VENV)/.kernels-fresh
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 $(if $(DATA),--data=$(DATA))

docs: $(VENV)/.dev-installed
	$(BIN)/mkdocs build

experiments: $(VENV)/.dev-installed $(VENV)/.kernels-fresh
	$(BIN)/python experiments/reproduce.py $(if $(DATA),--data=$(DATA))

bench: $(VENV)/.bench-installed $(VENV)/.kernels-fresh
	$(TIMED) benchmarks/sliced.py
	$(TIMED) benchmarks/limits.py
	$(TIMED) benchmarks/transport.py
	$(TIMED) benchmarks/tables.py $(or $(DATA),-)
	$(TIMED) benchmarks/training.py
	$(TIMED) benchmarks/wide.py
	$(TIMED) benchmarks/growth.py
	$(BIN)/python benchmarks/power.py

test-gpu: $(VENV)/.dev-installed $(VENV)/.kernels-fresh
	$(BIN)/pytest -q --device=cuda $(if $(DATA),--data=$(DATA))

bench-gpu: $(VENV)/.dev-installed
	$(BIN)/python -m pip install -q -c constraints.txt flash-sinkhorn
	$(BIN)/python benchmarks/gpu.py

# Numba's cache misses a change to a constant or helper in another file.
$(VENV)/.kernels-fresh: src/smoothslice/kernels/types.py $(wildcard src/smoothslice/kernels/cpu/*.py) | $(BIN)/python
	rm -rf src/smoothslice/kernels/cpu/__pycache__
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.%-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".$(if $(filter core,$*),,[$*])"
	touch $@
