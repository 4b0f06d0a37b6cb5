PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint examples benchmark

demo: .venv/core
	$(BIN)/tsmissing demo

test: .venv/test
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

examples: .venv/test
	$(BIN)/pytest -n 2 -m slow
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter-execute notebooks/*.ipynb
	for name in horizon roessler shortcuts; do $(BIN)/python -m benchmarks.papers.$$name --quick || exit; done

benchmark: .venv/benchmark
	for name in wait folding calibration denoising sensors reading methods features scale devices speed; do $(BIN)/python -m benchmarks.$$name || exit; done

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/benchmark: .venv/core
	$(BIN)/pip install --quiet --editable ".[$(@F)]"
	touch $@
