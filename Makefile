PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test test-quick lint reference benchmarks cluster airflow

demo: .venv/.product  ## Simulate logs and run the pipeline on them
	$(BIN)/searchsignals demo
	@echo "  (first run: source .venv/bin/activate)"

test: .venv/.all  ## Every test, on real Spark, Airflow and MLflow
	$(BIN)/pytest

test-quick: .venv/.all  ## The tests that start no JVM and no server
	$(BIN)/pytest -m "not jvm and not slow"

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reference: .venv/.all  ## Write the reference pages from the declarations
	$(BIN)/python -m devtools.reference

benchmarks: .venv/.all  ## DATA names the folder of public data sets; see docs/benchmarks.md
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ARGS)

cluster: .venv/.all  ## A standalone master and two workers, until Ctrl-C
	$(BIN)/python -m devtools.cluster

airflow: .venv/.all  ## Airflow with the DAGs and demo logs, until Ctrl-C; MASTER names a cluster
	$(BIN)/python -m devtools.airflow $(MASTER)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: setup.py constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.all: setup.py constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[airflow,notebooks,dev]"
	touch $@ .venv/.product
