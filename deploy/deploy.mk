# Included by the top-level Makefile.
include deploy/python.mk

SAM := .venv-sam/bin/sam
SAM_READY := .venv-sam/.installed
export SAM_CLI_TELEMETRY := 0

.PHONY: build deploy test-deploy test-emulated bench-deploy sam-requirements

# SAM pins its own boto3, and the emulator runs functions with its own Python, which must be Lambda's.
$(SAM_READY): deploy/requirements-sam.txt | $(READY)
	$(BIN)/uv venv --quiet --allow-existing --python '$(LAMBDA_PYTHON)' .venv-sam
	$(BIN)/uv pip sync --quiet --compile-bytecode --python .venv-sam deploy/requirements-sam.txt
	touch $@

build: $(SAM_READY)
	$(SAM) build --parallel

deploy: build
	$(SAM) deploy --guided

# The arm64 build checks its own sizes. Beside it, the tests build for this machine, and deploy that on loopback.
test-deploy: $(SAM_READY)
	$(MAKE) --jobs=2 build test-emulated

test-emulated: $(SAM_READY)
	$(BIN)/pytest -q tests/deploy/deployed.py

bench-deploy: $(SAM_READY)
	$(BIN)/python -m benchmarks.cold_start
	$(BIN)/python -m benchmarks.costs

sam-requirements: $(READY)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.13 --no-annotate \
		--custom-compile-command 'make sam-requirements' deploy/requirements-sam.in --output-file deploy/requirements-sam.txt
