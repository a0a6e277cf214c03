# Every target sets up what it needs. All but test-lowest use .venv, at the versions in requirements.lock.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --quiet
UV_INSTALL := $(BIN)/uv pip install --quiet --system-certs
LOWEST ?= .venv-lowest
INSTALL_LOWEST := $(UV_INSTALL) --python $(LOWEST)/bin/python
CHOSEN_TESTS := not slow
PACKAGING := setup.cfg pyproject.toml requirements.lock
DEV_PACKAGES := --constraint requirements.lock --editable '.[dev]'
# As pip does. Otherwise a Python that may not write bytecode compiles each library at every start.
export UV_COMPILE_BYTECODE ?= true

.PHONY: help demo test test-all test-lowest lint bench lock reference

help:
	@echo "make demo   simulate a lab and open its dashboard (options: ARGS='--port 8080')"
	@echo "make test   run the tests on all cores (a part of them: ARGS=tests/models)"
	@echo "make test-all   run the slow tests too"
	@echo "make test-lowest   run the tests with every dependency at its lower bound in setup.cfg"
	@echo "make lint   check style, types and layers"
	@echo "make bench  measure speed against the baselines (only check that it runs: ARGS='--size small --repeat 1')"
	@echo "make lock   pin the dependencies of setup.cfg (newer versions: ARGS=--upgrade)"
	@echo "make reference   write docs/reference.md from the commands and settings"

demo: $(VENV)/.installed-run
	$(BIN)/benchlake demo $(ARGS)

test: $(VENV)/.installed-dev
	@$(BIN)/python -m tests.browsers
	$(BIN)/pytest --numprocesses logical --dist worksteal -ra -m "$(CHOSEN_TESTS)" $(ARGS)

test-all: CHOSEN_TESTS :=
test-all: test

# Made anew each time, because uv keeps any installed version that is within the bounds.
test-lowest: $(VENV)/.installed-uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(INSTALL_LOWEST) --resolution lowest-direct --requirements setup.cfg --all-extras
	$(INSTALL_LOWEST) --no-deps --editable .
	@$(LOWEST)/bin/python -m tests.browsers
	$(LOWEST)/bin/pytest --numprocesses logical --dist worksteal -ra $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

reference: $(VENV)/.installed-run
	$(BIN)/python -m benchlake.reference > docs/reference.md

lock: $(VENV)/.installed-uv
	$(BIN)/uv pip compile setup.cfg --all-extras --universal --python-version 3.11 --system-certs --quiet \
		--no-annotate --custom-compile-command 'make lock' --output-file requirements.lock $(ARGS)

$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "benchlake needs Python 3.11 or newer, and '$(PYTHON)' is older or missing." \
			"Name another one: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.installed-uv: $(VENV)/.created
	$(INSTALL) 'uv>=0.11'
	@touch $@

$(VENV)/.installed-run: $(VENV)/.created $(PACKAGING)
	@echo "Installing benchlake into $(VENV). The first time takes a minute or two."
	$(INSTALL) --constraint requirements.lock --editable .
	@touch $@

# uv is several times quicker, but only pip knows of a mirror that is named in pip's settings.
$(VENV)/.installed-dev: $(VENV)/.installed-uv $(PACKAGING)
	@echo "Installing benchlake and its test tools into $(VENV). The first time takes about a minute."
	$(UV_INSTALL) --python $(BIN)/python $(DEV_PACKAGES) || $(INSTALL) $(DEV_PACKAGES)
	@touch $@ $(VENV)/.installed-run
