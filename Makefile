PYTHON ?= python3
BIN := .venv/bin

.PHONY: report test lint package reports

# The default grid, into runs/default. Pass more with ARGS="scheme=secagg trials=10".
report: .venv/installed
	$(BIN)/secagg-bench $(ARGS)

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

package: .venv/installed
	$(BIN)/python .ci/check_package.py

# Rewrites the committed reports.
reports: .venv/installed
	for study in default protocol paper leakage tradeoff; do \
		$(BIN)/secagg-bench experiment=$$study out=reports/$$study || exit; \
	done

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
