# macOS brings Python 3.9 and make 3.81, so this looks for a newer Python and uses no newer syntax.
IS_NEW := -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
PYTHON ?= $(shell for each in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$each $(IS_NEW) && break; done; echo $$each)
BIN := .venv/bin

.PHONY: start install format lint test check bench

start: .venv/installed
	$(BIN)/harness start problems/circle_packing

install: .venv/installed-dev

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/harness schema > docs/problem.schema.json
	$(BIN)/python scripts/make_reference.py > docs/reference.md

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: install
	$(BIN)/pytest -n auto --dist worksteal $(PYTEST_ARGS)

check: lint test

bench: install .tools/openevolve
	$(BIN)/python -m benchmarks.throughput $(CURDIR)/.tools/openevolve/bin/python
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.calls

.tools/openevolve:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet openevolve==0.4.1 numpy scipy

.venv/installed: pyproject.toml
	@$(PYTHON) $(IS_NEW) || { \
	  echo "harness needs Python 3.11 or later. Get it with one of these, then run make again:"; \
	  echo "  brew install python            (macOS)"; \
	  echo "  sudo dnf install python3.12    (RHEL, Rocky)"; \
	  echo "  uv python install 3.13         (anywhere)"; \
	  echo "If it is not on PATH, name it: make start PYTHON=/path/to/python"; exit 1; } >&2
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[all,dev]'
	touch $@
