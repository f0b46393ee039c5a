# `sam build` runs this from the project's root, once for the layer and once for each function.
include deploy/python.mk

UV ?= $(firstword $(wildcard .venv/bin/uv) uv)
LAMBDA_ARCHITECTURE ?= aarch64

build-%:
	$(UV) run --quiet --no-project --python '$(LAMBDA_PYTHON)' deploy/build.py $* '$(ARTIFACTS_DIR)' $(LAMBDA_ARCHITECTURE)
