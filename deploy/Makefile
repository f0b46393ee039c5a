# `sam build` runs this from the project's root, once for the layer and once for each function.

UV ?= $(firstword $(wildcard .venv/bin/uv) uv)
# Bytecode must come from Lambda's version of Python. Without pyenv's, uv finds or fetches one.
LAMBDA_PYTHON ?= $(or $(shell pyenv prefix 3.13 2>/dev/null),3.13)
LAMBDA_ARCHITECTURE ?= aarch64

build-%:
	$(UV) run --quiet --no-project --python '$(LAMBDA_PYTHON)' deploy/build.py $* '$(ARTIFACTS_DIR)' $(LAMBDA_ARCHITECTURE)
