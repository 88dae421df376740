PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo demo-rollout test lint unit e2e bench chaos churn
.PHONY: kind kind-in-host kind-e2e kind-down kind-demo

demo: $(INSTALLED)
	@$(BIN)/python -m demo.tour

demo-rollout: $(INSTALLED)
	@$(BIN)/python -m demo.rollout

test: $(INSTALLED)
	$(MAKE) -j2 lint unit
	$(MAKE) e2e

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

unit: $(INSTALLED)
	$(BIN)/pytest -q tests/unit

# Three workers keep two cores busy, since tests often wait. conftest.py orders the files.
e2e: $(INSTALLED)
	$(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder tests/e2e $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

chaos: $(INSTALLED)
	$(BIN)/python -m tests.chaos $(ARGS)

churn: $(INSTALLED)
	$(BIN)/python -m tests.chaos.churn $(ARGS)

kind: $(INSTALLED)
	@$(BIN)/python -m demo.kind local

kind-in-host kind-e2e kind-down: kind-%: $(INSTALLED)
	@$(BIN)/python -m demo.kind $*

kind-demo: $(INSTALLED)
	@$(BIN)/python -m demo.tour --kind

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
