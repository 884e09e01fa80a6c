PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv
SYNC := $(UV) sync --quiet --locked --inexact --compile-bytecode --python $(PYTHON)

.PHONY: demo setup essentia madmom test-setup test test-madmom lint check-package
.PHONY: bench bench-baselines bench-features bench-report bench-scale bench-timing bench-verdicts bench-setup

demo: setup
	$(BIN)/samesong demo

setup: $(UV)
	$(SYNC)

essentia madmom: $(UV)
	$(SYNC) --extra $@

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet 'uv>=0.9'

test-setup: $(UV)
	$(SYNC) --extra transcribe --extra essentia

# The tests of an extra that SAMESONG_EXTRAS names fail without it, where otherwise they skip.
test: test-setup
	SAMESONG_EXTRAS=essentia $(BIN)/pytest --ignore tests/services --ignore tests/deploy

# Apart from .venv, where madmom would become the default beat tracker.
test-madmom: $(UV)
	UV_PROJECT_ENVIRONMENT=.tools/madmom $(subst --compile-bytecode,,$(SYNC)) --extra madmom
	SAMESONG_EXTRAS=madmom .tools/madmom/bin/pytest tests/da_tacos/test_madmom_beats.py

lint: test-setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: $(UV)
	$(SYNC) --group bench --extra transcribe

bench: bench-setup
	$(BIN)/python -m benchmarks.core $(PARTS)

bench-baselines: bench-setup
	$(BIN)/python -m benchmarks.baselines $(PARTS)

bench-report: bench-setup
	$(BIN)/python -m benchmarks.report $(PARTS)

bench-timing: bench-setup servers
	PYTHONPATH=tests/services $(BIN)/python -m benchmarks.timing $(PARTS)

bench-features: bench-setup
	$(BIN)/python -m benchmarks.feature_set $(PARTS)

bench-scale: bench-setup
	$(BIN)/python -m benchmarks.scale $(PARTS)

bench-verdicts: bench-setup
	$(BIN)/python -m benchmarks.verdicts $(PARTS)

check-package: $(UV)
	tools/check_package.sh $(abspath $(UV))

include services.mk deploy.mk
