PYTHON ?= python3
VENV ?= .venv
PINS := constraints.txt
EXTRA := dev
BIN := $(VENV)/bin

.PHONY: report test test-quick test-lowest lint package reference reports

# The default grid, into runs/default. Pass more with ARGS="scheme=secagg trials=10".
report: $(VENV)/installed
	$(BIN)/secagg-bench $(ARGS)

# On another Python: make test PYTHON=python3.13 VENV=.venv-3.13
test: $(VENV)/installed
	$(BIN)/pytest -q -n 2 --dist worksteal

# Without the tests that are marked slow.
test-quick: $(VENV)/installed
	$(BIN)/pytest -q -n 2 --dist worksteal -m 'not slow'

# The tests with each dependency at its floor in pyproject.toml. Use the oldest supported Python.
test-lowest:
	mkdir -p .venv-lowest
	sed -nE '/^dependencies/,/^test/ s/.*"([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml \
		> .venv-lowest/floors.txt
	$(MAKE) test VENV=.venv-lowest PINS=.venv-lowest/floors.txt EXTRA=test

# ruff on everything, and strict mypy and import-linter on the source.
lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Builds the sdist and the wheel, compares them with the tree, and runs the wheel elsewhere.
package: $(VENV)/installed
	$(BIN)/python .ci/check_package.py

# Rewrites the manual's generated pages.
reference: $(VENV)/installed
	$(BIN)/python docs/reference/generate.py

# Rewrites the committed reports.
reports: $(VENV)/installed
	for study in default protocol paper leakage tradeoff radio text models poisoning; do \
		$(BIN)/secagg-bench experiment=$$study out=reports/$$study || exit; \
	done

# Compiles on every core, where pip would use one. Like pip, it skips files for a newer Python.
$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --no-compile -c $(PINS) -e '.[$(EXTRA)]'
	$(BIN)/python -W ignore -m compileall -qq -j 0 $(VENV) secagg_bench attacks || true
	touch $@
