PYTHON ?= python3
BIN := .venv/bin
OLDEST ?= .venv-oldest
INSTALLED := .venv/.installed

.PHONY: install demo test test-oldest gpu-check lint format

install: $(INSTALLED)

$(INSTALLED): setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt torch
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/irltt train recipes/quickstart.yaml

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The same tests, with each library at the oldest version that setup.cfg allows.
test-oldest:
	$(PYTHON) -m venv $(OLDEST)
	sed -nE 's/^ +([A-Za-z0-9_-]+)>=([0-9.]+).*/\1==\2/p' setup.cfg > $(OLDEST)/oldest.txt
	$(OLDEST)/bin/pip install --quiet -c $(OLDEST)/oldest.txt -e ".[dev]"
	$(OLDEST)/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# This uses the present environment, since the build of torch must be the one for your GPU: pip install -e ".[dev]"
gpu-check:
	$(PYTHON) benchmarks/gpu_check.py $(CASES)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy irltt

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
