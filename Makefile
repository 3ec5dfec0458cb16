PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest
QUICK := not (slow or model or browser or image or ray or peers or installs)

.DEFAULT_GOAL := help
.PHONY: help serve demo test lint test-slow test-model test-browser test-peers test-installs test-ray image-test \
	audit bench train docs dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-14s%s\n", $$1, $$2}' Makefile

serve: $(VENV)/.base ## Start the server; flags go in ARGS
	$(BIN)/forgerl serve $(ARGS)

demo: $(VENV)/.base ## Watch one Forge episode
	$(BIN)/forgerl demo $(ARGS)

test: $(VENV)/.dev ## Run the quick tests
	$(PYTEST) --numprocesses auto --maxprocesses 4 --dist loadfile -m "$(QUICK)"

lint: $(VENV)/.dev ## Run ruff, strict mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: $(VENV)/.dev ## Sweeps, crashes, API fuzzing and installs
	$(PYTEST) --numprocesses auto --maxprocesses 4 -m slow

test-model: $(VENV)/.dev ## Train and serve SmolLM2-135M-Instruct
	$(PYTEST) -m model

test-browser: $(VENV)/.dev ## The playground and the report in Chromium
	$(PYTEST) -m browser

test-peers: $(VENV)/.dev ## Unsloth, the newest TRL, verifiers, verl, mini-swe-agent and Harbor
	PATH="$(abspath $(BIN)):$$PATH" bash tests/peers.sh
	FORGERL_PEERS=$(CURDIR)/.venv-peers $(PYTEST) -m peers --ignore tests/training

test-installs: $(VENV)/.dev ## Train and serve from plain installs, at the lowest and newest versions
	$(PYTEST) --numprocesses 2 --dist loadgroup -m installs

test-ray: $(VENV)/.ray ## Ray Serve, in a loopback-only network namespace
	$(PYTEST) -m ray

image-test: $(VENV)/.dev ## Build the image and the Space, and play in them
	$(PYTEST) -m image

audit: $(VENV)/.base ## Audit every environment at every level
	$(BIN)/forgerl audit $(ARGS)

bench: $(VENV)/.dev ## Measure speed and memory; keep the machine otherwise idle
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(BIN)/python benchmarks/sandbox.py
	$(BIN)/python benchmarks/problems.py

train: $(VENV)/.dev ## Train SmolLM2-135M on Forge, then measure it beside the untrained model
	$(BIN)/forgerl train training/configs/forge_tier1.yaml \
		$$(test -f runs/forge-tier1/config.json && echo --resume)
	$(BIN)/forgerl eval --env forge --level 1 --set view=compact --episodes 200 \
		--policy hf:HuggingFaceTB/SmolLM2-135M-Instruct,heuristic,hf:runs/forge-tier1

docs: $(VENV)/.dev ## Build the documentation site in site/, and fail on a broken link
	$(BIN)/mkdocs build --strict

dist: $(VENV)/.dev ## Build the wheel, the sdist and SHA256SUMS
	rm -rf dist
	$(BIN)/python -m build
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.whl *.tar.gz > SHA256SUMS

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.platform in ("win32", "cygwin", "msys") and "ForgeRL does not run on Windows itself: use WSL2, or the Docker image.")'
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "ForgeRL needs Python 3.11 to 3.14: run, for example, make PYTHON=python3.12.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[train,deploy,dev]"
	touch $@ $(VENV)/.base

$(VENV)/.ray: $(VENV)/.dev
	$(INSTALL) ".[ray]"
	touch $@
