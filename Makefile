PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test lint kafka chaos bench

demo: $(READY)  ## a simulated fleet, with no broker
	$(BIN)/roadpulse demo

test: $(READY)  ## the tests, which start their own Apache Kafka
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

kafka:  ## one Apache Kafka node on 127.0.0.1:9092; needs Java 17 and Maven
	$(PYTHON) tools/broker.py

chaos: $(READY)  ## the long form of the fault suite
	CHAOS_FAULTS=30 $(BIN)/pytest -s tests/kafka/test_chaos.py

bench: $(READY)  ## roadpulse beside its peers
	$(BIN)/python -m benchmarks

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
