# Every path is relative, so the checkout may lie in a folder with a space in its name.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
VENV := .venv/bin/python
INSTALL := $(VENV) -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
PYTEST := $(VENV) -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup
BENCHMARKS ?= $(basename $(notdir $(shell grep -l '^if __name__' benchmarks/*.py)))

# With it, each of the many processes that the tests and benchmarks start would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test test-all lint bench

demo: .venv/.installed
	$(VENV) -m knowledge_pipeline demo $(ARGS)

install: .venv/.installed-dev

test: install
	$(PYTEST) -m "not slow" $(ARGS)

test-all: install
	$(PYTEST) $(ARGS)

lint: install
	$(VENV) -m ruff check .
	$(VENV) -m ruff format --check .
	$(VENV) -m mypy
	.venv/bin/lint-imports
	$(VENV) scripts/reference.py --check

# A missed target does not stop the others.
bench: install
	@status=0; for name in $(BENCHMARKS); do \
		echo "== $$name"; $(VENV) -m benchmarks.$$name || status=1; done; exit $$status

# Its target is pip, which a failed attempt does not leave behind.
.venv/bin/pip:
	$(if $(PYTHON),,$(error Python 3.11 or later is needed. Install it, or run `make PYTHON=/path/to/python`))
	"$(PYTHON)" -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | .venv/bin/pip
	@echo "Installing into .venv. The first time takes a few minutes."
	$(INSTALL) .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | .venv/bin/pip
	@echo "Installing into .venv, with the test tools. The first time takes a few minutes."
	$(INSTALL) ".[dev]"
	@touch .venv/.installed $@
