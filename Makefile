PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheels benchmarks is09 default listening

demo: .venv-demo/installed
	.venv-demo/bin/emotide demo $(ARGS)

test: .venv/installed $(if $(shell command -v npm),tests/phone/node_modules tests/web/node_modules)
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Does the base install resolve to wheels on 64-bit ARM Linux, macOS and Windows?
wheels: .venv/installed
	$(BIN)/python -m tests.phone.wheels

benchmarks: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

# These rebuild the shipped bundles from the corpora under EMOTIDE_CORPORA.
CORPORA = $(or $(EMOTIDE_CORPORA),$(error set EMOTIDE_CORPORA to the folder that holds the corpora))
MODELS := sdk/emotide/models

is09: SOURCES = --source "crema-d=$(CORPORA)/crema-d" --data "$(CORPORA)"
default: SOURCES = --data "$(CORPORA)"
is09 default: .venv/installed
	$(BIN)/emotide train --recipe $@ $(SOURCES) $(ARGS) --out build/$@.pt
	$(BIN)/emotide export build/$@.pt --out $(MODELS)/$@.emotide

# The speech detector and the graphs that find the wearer, in both.
listening: .venv/installed
	$(BIN)/emotide train --recipe $@ --data "$(CORPORA)" $(ARGS) --out build/$@.pt
	$(BIN)/emotide export build/$@.pt --like is09 --out $(MODELS)/is09.emotide
	$(BIN)/emotide export build/$@.pt --like default --out $(MODELS)/default.emotide

tests/%/node_modules: tests/%/package.json
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock
	touch $@

.venv/installed: EXTRAS = dev
# Only its weights are needed, and not its dependencies.
.venv/installed: WEIGHTS = resemblyzer==0.1.4
.venv-demo/installed: EXTRAS = hub
.venv/installed .venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --editable '.[$(EXTRAS)]'
	$(if $(WEIGHTS),$(@D)/bin/pip install --quiet --no-deps $(WEIGHTS))
	touch $@
