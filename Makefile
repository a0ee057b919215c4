PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
AT_SCALE := $(patsubst %,benchmarks/%.py,startup scale scaling scaling_data commands)
AGAINST_PEERS := $(filter-out $(AT_SCALE) %/common.py %_ablations.py,$(wildcard benchmarks/*.py))

.PHONY: run paper paper-iqp test test-system lint bench bench-scale ui

run: .venv/installed
	$(BIN)/python -m src.run -m sweeps=ess

paper: .venv/installed
	$(BIN)/bornbench paper mrf

paper-iqp: .venv/installed
	$(BIN)/bornbench paper iqp

ui: .venv/installed
	$(BIN)/bornbench ui

test: .venv/installed-dev
	$(BIN)/python -m pytest --quiet --numprocesses auto --dist loadfile -m "not system"

test-system: .venv/installed-dev .venv/installed-ray .venv/installed-slurm
	$(BIN)/python -m pytest --quiet --numprocesses auto --dist loadfile -m system

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(addprefix .venv/,installed-dev installed-bench installed-ray installed-slurm peers/installed bare/installed)
	set -e; for script in $(AGAINST_PEERS); do $(BIN)/python $$script; done

bench-scale: .venv/installed-dev .venv/installed-bench
	set -e; for script in $(AT_SCALE); do $(BIN)/python $$script; done

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing bornbench into .venv; the first time takes a few minutes."
	$(INSTALL) .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) ".[$*]"
	touch $@

# Without their requirements, which include TensorFlow and Jupyter and are not used here.
.venv/bare/installed: .venv/installed
	$(BIN)/python -m pip install --quiet --no-deps --target .venv/bare pgmax==0.6.1 inferlo==0.3.1
	touch $@

# PennyLane 0.45 and quimb need different versions of autoray.
.venv/peers/installed:
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/python -m pip install --quiet pennylane==0.45.1 jax==0.10.2 optax==0.2.9
	touch $@
