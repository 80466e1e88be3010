# Each target sets up what it needs, with only Python 3.11+ and make.
PYTHON ?= python3
DEVICE := .venv-device
OFFICE := .venv

.PHONY: demo test lint bench yardstick demo-data clean

demo: $(DEVICE)/ready
	$(DEVICE)/bin/nightround demo

test: $(OFFICE)/ready
	$(OFFICE)/bin/python -m pytest --numprocesses=2 --dist=loadfile

lint: $(OFFICE)/ready
	$(OFFICE)/bin/ruff check .
	$(OFFICE)/bin/ruff format --check .
	$(OFFICE)/bin/mypy
	$(OFFICE)/bin/lint-imports --no-cache

$(DEVICE)/ready: EXTRAS =
$(OFFICE)/ready: EXTRAS = [dev]
%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@

clean:
	rm -rf .venv .venv-* build dist
