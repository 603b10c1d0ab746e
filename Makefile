PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install test lint wheel run demo lock schemas docs pictures conformance soak gate bench field bumps

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("preflux needs Python 3.11 or later; name one, as in: make install PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q bot
	$(BIN)/python -m bot.core.tools.programs
	touch $@

test: install
	$(BIN)/python -m scripts.servers
	$(BIN)/python -m scripts.octokit
	$(BIN)/pytest --numprocesses auto

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds a wheel, and tries it outside the checkout.
wheel: install
	$(BIN)/python -m scripts.try_install

run: install
	$(BIN)/preflux serve

# REPO and BASE reach the shell through the environment, so a path may hold any character.
demo: install
	@$(BIN)/python -m demo "$$REPO" "$$BASE"

lock: install
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --custom-compile-command "make lock" \
		pyproject.toml --output-file requirements.txt
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --custom-compile-command "make lock" \
		pyproject.toml --extra dev --constraints requirements.txt --output-file requirements-dev.txt

schemas: install
	$(BIN)/python -m scripts.schemas
	$(BIN)/python -m scripts.merge_keys

SEED ?= 1
COUNT ?= 1000

conformance: install
	$(BIN)/python -m benchmarks.conformance --seed $(SEED) --count $(COUNT)

soak: install
	$(BIN)/python -m benchmarks.soak $(ARGS)

gate: install
	$(BIN)/python -m benchmarks.soak.gate $(ARGS)

bench: install
	$(BIN)/python -m compileall -q bot
	$(BIN)/python -m benchmarks.speed $(ARGS)

field: install
	$(BIN)/python -m benchmarks.field --clones "$${CLONES:?name the directory of clones, as in: make field CLONES=../clones}" $(ARGS)

bumps: install
	$(BIN)/python -m compileall -q bot
	$(BIN)/python -m benchmarks.bumps "$${PAIRS:?name the directory of charts, as in: make bumps PAIRS=../pairs}" $(ARGS)

docs: install
	$(BIN)/python -m scripts.rules_page

pictures: install
	$(BIN)/python -m scripts.pictures
