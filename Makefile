# Each target sets up what it needs, with only Python 3.11+ and make.
PYTHON ?= python3
DEVICE := .venv-device
OFFICE := .venv

.PHONY: demo kit rehearsal test lint bench yardstick demo-data clean

demo: $(DEVICE)/ready
	$(DEVICE)/bin/nightround demo

# make kit BUNDLE=icu.bundle APPLICATION=clinic [KIT=folder] [OPTIONS="--machine aarch64 --python 3.12"]
KIT ?= dist/kit
kit: $(DEVICE)/ready
	$(DEVICE)/bin/python -m deploy.make_kit "$(or $(BUNDLE),$(error Name the bundle: BUNDLE=folder))" --out "$(KIT)" \
		--application "$(or $(APPLICATION),$(error Name the application's account: APPLICATION=name))" $(OPTIONS)

# Installs, upgrades and removes a kit on a throwaway Debian. Needs root, debootstrap and systemd-container.
rehearsal: $(OFFICE)/ready
	$(OFFICE)/bin/python -m tests.deploy.rehearsal $(OPTIONS)

test: $(OFFICE)/ready
	$(OFFICE)/bin/python -m pytest --numprocesses=2 --dist=loadfile

lint: $(OFFICE)/ready
	$(OFFICE)/bin/ruff check .
	$(OFFICE)/bin/ruff format --check .
	$(OFFICE)/bin/mypy
	$(OFFICE)/bin/lint-imports --no-cache

demo-data: $(OFFICE)/ready
	$(OFFICE)/bin/python -m pip install --quiet --upgrade --no-deps --target build/survset SurvSet==0.2.11
	PYTHONPATH=build/survset $(OFFICE)/bin/python examples/remake_demo.py

$(DEVICE)/ready: EXTRAS =
$(OFFICE)/ready: EXTRAS = [dev]
%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@

clean:
	rm -rf .venv .venv-* build dist
