PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/has-product
	$(BIN)/setpoint serve --demo

test: .venv/has-test
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	# These two read folders, not the installer's map of them, so they get the package as it installs.
	rm -rf build/layout && mkdir -p build/layout/setpoint
	ln -s $(abspath $(wildcard setpoint/*) api migrations models_core services workers) build/layout/setpoint
	cd build/layout && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache
	cd build/layout && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

benchmark: .venv/has-benchmark
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
