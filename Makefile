PYTHON ?= python3
BIN := .venv/bin
LOWEST ?= .venv-lowest
PYTEST_OPTIONS ?= -n auto --maxprocesses 4 --dist loadfile

# The tests start many processes, each of which would otherwise compile the package's source.
unexport PYTHONDONTWRITEBYTECODE

# The store, building, shipped digests, scoring, fields, S3, HTTP, the Hub and stored formats.
CORE := tests/datasets/test_format.py tests/building/test_builder.py tests/test_shipped.py \
	tests/test_stored_formats.py tests/catalogs/test_catalog.py tests/test_documents.py \
	tests/scoring/predictions/test_formats.py tests/io/test_tables.py \
	tests/scoring/test_records.py tests/scoring/test_fields.py tests/geo/test_files.py \
	tests/tasks/test_tasks.py::test_each_template_runs_as_written tests/splits/test_splitters.py \
	tests/io/test_roots.py tests/io/test_hub.py tests/io/test_downloads.py \
	tests/io/test_public_buckets.py tests/datasets/test_batches.py::test_it_survives_a_fork_in_mid_epoch

.PHONY: demo test test-lowest lint digests docs benchmarks

demo: .venv/.plain
	$(BIN)/spectrove run ch4-t1-v1

test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest $(PYTEST_OPTIONS)

# Two versions of Numba would overwrite each other's compiled kernels beside the package.
test-lowest: $(LOWEST)/.dev
	OPENBLAS_NUM_THREADS=1 NUMBA_CACHE_DIR=$(abspath $(LOWEST))/numba-cache \
		$(LOWEST)/bin/pytest $(PYTEST_OPTIONS) $(CORE)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Computes the shipped catalog and the contracts' pins. HITRAN names a line file for the
# -hitran datasets, and NAMES limits the work to some datasets.
digests: .venv/.plain
	$(BIN)/python tools/digests.py $(addprefix --lines ,$(HITRAN)) $(NAMES)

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

# What users install is held at its lower bounds, and the tools are the newest that suit it.
# uv does not read pip's settings, so it is handed pip's index.
$(LOWEST)/.dev: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	index=$${PIP_INDEX_URL:-$$($(LOWEST)/bin/python -m pip config get global.index-url 2>/dev/null)}; \
	if [ -n "$$index" ]; then export UV_DEFAULT_INDEX="$${UV_DEFAULT_INDEX:-$$index}"; fi; \
	export VIRTUAL_ENV=$(abspath $(LOWEST)); \
	$(LOWEST)/bin/uv pip compile --quiet pyproject.toml --extra all --resolution lowest-direct \
		--output-file $(LOWEST)/versions.txt && \
	$(LOWEST)/bin/uv pip install --quiet --constraints $(LOWEST)/versions.txt --editable '.[dev]'
	touch $@
