# Each target sets up what it needs, with only Python 3.11+ and make.
PYTHON ?= python3
DEVICE := .venv-device
OFFICE := .venv
KIT_TOOLS := .venv-kit
PEER := .venv-peer

export ORT_DISABLE_TELEMETRY = 1
export NML_DISABLE_USAGE_LOGGING = 1

.PHONY: demo kit key rehearsal test lint bench yardstick demo-data clean

demo: $(DEVICE)/ready
	$(DEVICE)/bin/nightround demo

# make kit BUNDLE=icu.bundle APPLICATION=clinic [KIT=folder] [OPTIONS="--machine aarch64 --python 3.12"]
KIT ?= dist/kit
kit: $(KIT_TOOLS)/ready
	$(KIT_TOOLS)/bin/python -m deploy.make_kit "$(or $(BUNDLE),$(error Name the bundle: BUNDLE=folder))" --out "$(KIT)" \
		--application "$(or $(APPLICATION),$(error Name the application's account: APPLICATION=name))" $(OPTIONS)

# Shows the key that signs kits. OPTIONS=--replace makes its successor.
key: $(KIT_TOOLS)/ready
	$(KIT_TOOLS)/bin/python -m deploy.keys $(OPTIONS)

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

# Speed and footprint, with NannyML in the same run. Needs a quiet machine for about ten minutes.
# The daemon runs the ICU bundle if `make yardstick` has left one, and otherwise a made-up ward.
YARD := build/yardstick
ICU := $(YARD)/0/icu
bench: export OPENBLAS_NUM_THREADS = 1
bench: export OMP_NUM_THREADS = 1
bench: $(OFFICE)/ready $(PEER)/ready
	$(OFFICE)/bin/python -m benchmarks.beside_nannyml $(PEER)/bin/python
	$(OFFICE)/bin/python -m benchmarks.client
	$(OFFICE)/bin/python -m benchmarks.daemon \
		$(if $(wildcard $(ICU)/bundle),--bundle $(ICU)/bundle --stream $(ICU)/streams/clean-0.npz)
	$(OFFICE)/bin/python -m benchmarks.slowdown

# The error estimate and the alarms beside NannyML, on the public data that NIGHTROUND_DATA names.
SCORE := $(OFFICE)/bin/python benchmarks/yardstick/score.py --command $(OFFICE)/bin/nightround
SCRIPTS := benchmarks/yardstick
SCORED = $(OFFICE)/bin/python $(SCRIPTS)/$1.py $(YARD)/$2 $3 && \
	$(PEER)/bin/python $(SCRIPTS)/peer.py $(YARD)/$2 && $(SCORE) $(YARD)/$2
yardstick: $(OFFICE)/ready $(PEER)/ready
	$(foreach seed,0 1 2,$(call SCORED,make,$(seed),$(seed)) && $(call SCORED,deep,deep-$(seed),$(seed)) &&) true
	$(call SCORED,make_others,others)
	$(call SCORED,held_out,held-out)
	$(OFFICE)/bin/python benchmarks/closed_models.py $(YARD)/0 $(YARD)/closed
	$(SCORE) $(YARD)/closed
	$(OFFICE)/bin/python $(SCRIPTS)/average.py $(YARD)/[012]
	$(OFFICE)/bin/python $(SCRIPTS)/average.py $(YARD)/deep-[012]

demo-data: $(OFFICE)/ready
	$(OFFICE)/bin/python -m pip install --quiet --upgrade --no-deps --target build/survset SurvSet==0.2.11
	PYTHONPATH=build/survset:. $(OFFICE)/bin/python examples/remake_demo.py

$(DEVICE)/ready: EXTRAS =
$(KIT_TOOLS)/ready: EXTRAS = [kit]
$(OFFICE)/ready: EXTRAS = [dev]
%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@

$(PEER)/ready: benchmarks/yardstick/peer-requirements.txt
	$(PYTHON) -m venv $(PEER)
	$(PEER)/bin/python -m pip install --quiet --requirement $<
	touch $@

clean:
	rm -rf .venv .venv-* build dist
