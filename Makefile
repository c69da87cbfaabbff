PYTHON ?= python3
BIN := .venv/bin
FLOORS ?= .venv-floors
INSTALLED := .venv/.installed

.PHONY: install demo test test-floors gpu-check lint format

install: $(INSTALLED)

$(INSTALLED): setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt torch
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/irltt train recipes/quickstart.yaml

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The same tests, with each library at the oldest version that setup.cfg allows.
test-floors:
	$(PYTHON) -m venv $(FLOORS)
	sed -nE 's/^ +([A-Za-z0-9_-]+)>=([0-9.]+).*/\1==\2/p' setup.cfg > $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip install --quiet -c $(FLOORS)/floors.txt -e ".[dev]"
	$(FLOORS)/bin/pytest --numprocesses 2 --dist loadfile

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
