PYTHON ?= python3
BIN := .venv/bin

# The tests start many processes, each of which would otherwise compile the package's source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint digests docs benchmarks

demo: .venv/.plain
	$(BIN)/spectrove run ch4-t1-v1

test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Computes the shipped catalog and the contracts' pins. HITRAN names a line file for the
# -hitran datasets, and NAMES limits the work to some datasets.
digests: .venv/.plain
	$(BIN)/python -m spectrove.api.digests $(addprefix --lines ,$(HITRAN)) $(NAMES)

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

benchmarks: .venv/.dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.plain
