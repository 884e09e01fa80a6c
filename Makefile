PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv
SYNC := $(UV) sync --quiet --locked --inexact --compile-bytecode --python $(PYTHON)

.PHONY: demo setup test-setup test lint bench bench-scale bench-verdicts bench-setup check-package

demo: setup
	$(BIN)/samesong demo

setup: $(UV)
	$(SYNC)

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet 'uv>=0.9'

test-setup: $(UV)
	$(SYNC) --extra transcribe

test: test-setup
	$(BIN)/pytest --ignore tests/services --ignore tests/deploy

lint: test-setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: $(UV)
	$(SYNC) --group bench --extra transcribe

bench: bench-setup
	$(BIN)/python -m benchmarks.core $(PARTS)

bench-scale: bench-setup
	$(BIN)/python -m benchmarks.scale $(PARTS)

bench-verdicts: bench-setup
	$(BIN)/python -m benchmarks.verdicts $(PARTS)

check-package: $(UV)
	tools/check_package.sh $(abspath $(UV))

include services.mk deploy.mk
