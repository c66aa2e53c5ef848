# Needs only Python 3.11+ and make. uv is installed into .uv, and builds .venv from uv.lock.
PYTHON ?= python3
# The system's own build of that version, if there is one. Unlike pyenv's it is optimized, which
# saves about a sixth of the tests' CPU time.
VENV_PYTHON ?= $(shell $(PYTHON) -c 'import shutil, sys; \
	print(shutil.which("python%d.%d" % sys.version_info[:2], path="/usr/bin") or sys.executable)')
BIN := .venv/bin
READY := .venv/.ready
PYTEST := PATH="$$PATH:$(CURDIR)/.uv/bin" $(BIN)/pytest
# More than there are cores, since tests of real processes mostly wait.
WORKERS ?= 6
# With it, each worker rewrites every test's assertions, and each new process compiles its sources.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-postgres test-containers test-vm lint bench

run: $(READY)
	exec $(BIN)/berth up --demo $(ARGS)

test: $(READY)
	$(PYTEST) -n $(WORKERS) --ignore=tests/containers $(ARGS)

# The tests that touch a database, again, on a PostgreSQL that is started for them.
test-postgres: $(READY)
	$(BIN)/python -m tests.backing env $(PYTEST) -n $(WORKERS) -m database --ignore=tests/containers $(ARGS)

# Real Docker and podman, each in a network namespace of its own. Needs root.
CONTAINERS ?= tests/containers
test-containers: $(READY)
	$(PYTEST) -n 4 $(CONTAINERS) $(ARGS)

# Units, limits and reboots, in an emulated machine. Needs root, mmdebstrap and qemu-system-x86.
# VM=tests/vm/test_main.py runs only the main scenario.
VM ?= tests/vm
test-vm: $(READY)
	BERTH_TEST_VM=1 $(PYTEST) $(VM) $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m tests.benchmarks $(ARGS)

$(READY): Makefile pyproject.toml uv.lock .uv/bin/uv
	.uv/bin/uv sync --frozen --quiet --compile-bytecode --python $(VENV_PYTHON)
	$(BIN)/python -m compileall -q dashboard placement
	touch $@

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet 'uv>=0.8'
