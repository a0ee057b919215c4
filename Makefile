PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
AT_SCALE := $(patsubst %,benchmarks/%.py,startup scale scaling scaling_data commands hard_models iqp_flow_budget spectral_gap)
AGAINST_PEERS := $(filter-out $(AT_SCALE) %/common.py %_ablations.py,$(wildcard benchmarks/*.py))
# The test left out asks for 12 digits of Student's quantile, and the oldest SciPy gives 11.
SMOKE := tests/formats tests/test_testing.py tests/harness/test_released.py tests/reports/test_files.py \
	tests/harness/test_sweeps.py::test_a_sweep_logs_prints_its_tables_and_resumes \
	--deselect tests/reports/test_files.py::test_users_text_stays_text_and_numbers_keep_their_digits

.PHONY: run paper paper-iqp test test-system test-lowest lint bench bench-scale ui

run: .venv/installed
	$(BIN)/bornbench compare graph=dense_glass n=8 sampler=quantum_mcmc compare.budget=12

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

# One test file or two for each library, on the oldest versions that pyproject.toml allows.
test-lowest: .venv/lowest/installed
	.venv/lowest/bin/python -m pytest --quiet -m "not system" $(SMOKE)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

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

.venv/lowest/installed: pyproject.toml .ci/lower_bounds.py
	$(PYTHON) -m venv .venv/lowest
	$(PYTHON) .ci/lower_bounds.py > .venv/lowest/bounds.txt
	.venv/lowest/bin/python -m pip install --quiet --no-compile --constraint .venv/lowest/bounds.txt --editable . pytest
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
