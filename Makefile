# Two of our libraries have no build for a newer Python yet.
VERSION := $(shell cat .python-version)
PYTHON ?= $(shell python$(VERSION) -c 'import sys, ensurepip; print(sys.executable)' 2>/dev/null || echo .python/bin/python)
CONDA := $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
# Each worker has a sandbox of its own, and mostly waits for OLM.
WORKERS ?= 4
BIN := .venv/bin

.PHONY: venv tools demo check test soak test-k3s lint bench docs lock-requirements

venv: .venv/.installed

.python/bin/python: .python-version
	@test -n "$(CONDA)" || { echo "Install Python $(VERSION), or micromamba, mamba or conda to fetch it." >&2; exit 1; }
	$(CONDA) create --yes --quiet --override-channels --channel conda-forge --prefix "$(CURDIR)/.python" python=$(VERSION)
	touch $@

.venv/.installed: .python-version pyproject.toml requirements.lock $(filter .python/%,$(PYTHON))
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --disable-pip-version-check --progress-bar off --no-deps -r requirements.lock
	$(BIN)/pip install --disable-pip-version-check --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q olm_components
	touch $@

tools: venv
	$(BIN)/python -m olm_components.testing.tools

# It shows a plan first, and then prepares the tools itself.
demo: venv
	$(BIN)/python examples/demo.py

# Lint, and every test that needs no sandbox.
check: lint tools
	$(BIN)/pytest -q -n 2 --dist worksteal --ignore tests/e2e $(ARGS)

test: tools
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(ARGS)

# With the newest Pulumi CLI; `make test` runs the oldest that we support.
soak: export OLM_TEST_PULUMI ?= newest
soak: tools
	$(BIN)/pytest -n $(WORKERS) --dist worksteal --soak -m soak $(ARGS)

test-k3s: tools
	$(BIN)/pytest --olm-backend=k3s --olm-require-backend tests/e2e $(ARGS)

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: tools
	$(BIN)/python -m benchmarks $(ARGS)

docs: venv
	$(BIN)/python docs/options.py > docs/options.md

lock-requirements:
	uv pip compile pyproject.toml --extra dev --universal --upgrade \
		--python-version $(VERSION) --no-header --no-annotate --quiet -o requirements.lock
