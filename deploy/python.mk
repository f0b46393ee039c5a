# Bytecode must come from Lambda's version of Python. Without pyenv's, uv finds or fetches one.
LAMBDA_PYTHON ?= $(or $(shell pyenv prefix 3.13 2>/dev/null),3.13)
