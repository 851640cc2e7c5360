PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
BENCH ?= $(basename $(notdir $(wildcard benchmarks/bench_*.py)))

.PHONY: demo test lint bench kafka soak

demo: .venv/plain
	$(BIN)/ratiowatch demo

test: .venv/dev
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/bench
	set -e; for name in $(BENCH); do \
		OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.$$name; \
	done

kafka: .venv/dev
	$(BIN)/python -m tests.kafka.broker

soak: .venv/dev
	$(BIN)/python -m tests.soak

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/plain: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@

.venv/bench: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev,bench]'
	touch $@
