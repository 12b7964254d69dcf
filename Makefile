PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install --quiet
# With it, each process that the tests start would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo gallery test test-lowest lint benchmark

demo: $(VENV)/.installed
	$(BIN)/evalreport run configs/churn.yaml

gallery: $(VENV)/.installed
	$(BIN)/evalreport run $(sort $(wildcard configs/*.yaml)) --out gallery --quiet
	@echo "Open gallery/index.html"

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto

# The tests on the oldest releases that pyproject.toml allows. The tools that only test it may be of any age.
test-lowest:
	uv venv --quiet --clear --python $(PYTHON) .venv-lowest
	uv pip compile --quiet --python .venv-lowest --resolution lowest-direct --no-deps --no-strip-extras pyproject.toml \
		$(addprefix --extra ,dask delta notify onnx postgres skops) > .venv-lowest/lowest.txt
	uv pip install --quiet --python .venv-lowest --overrides .venv-lowest/lowest.txt --editable ".[dev]"
	.venv-lowest/bin/pytest -n auto $(TESTS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Evidently needs an older pandas, so it gets an environment of its own.
benchmark: $(VENV)/.installed-benchmark .venv-evidently/.installed $(VENV)/release
	$(BIN)/python -m benchmarks.speed --evidently .venv-evidently/bin/python --release $(VENV)/release
	$(BIN)/python -m benchmarks.large_reports --beside $(VENV)/release

$(VENV)/release: | $(BIN)/python
	mkdir -p $@.part && git archive 251d130 | tar -x -C $@.part && mv $@.part $@

%/bin/python:
	$(PYTHON) -m venv $*

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@

.venv-evidently/.installed: | .venv-evidently/bin/python
	.venv-evidently/bin/python -m pip install --quiet evidently "pandas<3" pyarrow
	touch $@

.PRECIOUS: %/bin/python
