PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-cluster test-full lint

demo: $(INSTALLED)
	test -f runs/demo.h5 || $(BIN)/bonsma data generate runs/demo.h5 --per-cell 200
	$(BIN)/bonsma search runs/demo --data runs/demo.h5 --config examples/demo.toml

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow and not cluster"

test-cluster: $(INSTALLED)
	tests/slurm/install.sh
	$(BIN)/pytest -m "cluster and not slow"

test-full: $(INSTALLED)
	tests/slurm/install.sh
	tests/gnuradio/install.sh
	command -v chromium || { apt-get update && apt-get install -y --no-install-recommends chromium; }
	$(BIN)/pytest -n 2 --dist loadgroup

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	git ls-files -z '*.sh' .ci/run tests/slurm/slurm-testbed | xargs -0 $(BIN)/shellcheck -x

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[mpich,dev]'
	touch $@
