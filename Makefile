PYTHON ?= python3
BIN := .venv/bin
UV := .tools/uv/bin/uv
SYNC := $(UV) sync --quiet --locked --inexact --compile-bytecode --python $(PYTHON)

.PHONY: demo setup essentia madmom test-setup test test-madmom test-lowest lint docs check-package check-platforms
.PHONY: training-setup train test-training fuzz
.PHONY: bench bench-calibration bench-baselines bench-features bench-report bench-review bench-rights bench-scale bench-shards bench-speed bench-timing bench-verdicts bench-setup

demo: setup
	$(BIN)/samesong demo

setup: $(UV)
	$(SYNC)
	@$(BIN)/python tools/compile_kernels.py

essentia madmom: $(UV)
	$(SYNC) --extra $@
	@$(UV) pip show --quiet --python $(BIN)/python $@ || { echo "$@ has no wheel for this platform" >&2; false; }

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet 'uv>=0.9'

test-setup: $(UV)
	$(SYNC) --extra transcribe --extra essentia || $(SYNC) --extra transcribe

# The tests of an extra that SAMESONG_EXTRAS names fail without it, where otherwise they skip.
# Only here is essentia sure to have a wheel.
ifeq ($(shell uname -sm),Linux x86_64)
test: export SAMESONG_EXTRAS := essentia
endif
test: test-setup
	$(BIN)/pytest --ignore tests/services --ignore tests/deploy

# Apart from .venv, where madmom would become the default beat tracker.
test-madmom: $(UV)
	UV_PROJECT_ENVIRONMENT=.tools/madmom $(subst --compile-bytecode,,$(SYNC)) --extra madmom
	SAMESONG_EXTRAS=madmom .tools/madmom/bin/pytest tests/da_tacos/test_madmom_beats.py

# The oldest releases that pyproject.toml allows, on tests that use each library between them.
LOWEST_TESTS := $(addprefix tests/, \
	test_audio_input.py test_candidates.py test_cli.py test_clustering.py test_first_use.py test_formats.py \
	test_analysis.py::test_tempo_ratios_and_their_ks_statistic \
	test_transcription.py::test_a_transcript_matches_its_lyrics_and_no_others \
	da_tacos/test_feature_extractors.py da_tacos/test_precomputed_files.py \
	report/test_report_page.py::test_pages_with_little_or_nothing report/test_report_plots.py \
	text/test_text_baselines.py text/test_title_similarity.py)

# The hub's oldest client needs typer-slim, whose newest release would bring a newer typer.
test-lowest: $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .tools/lowest
	$(UV) pip install --quiet --python .tools/lowest --resolution lowest-direct \
		--group test --editable '.[transcribe]' 'typer-slim>=0.19'
	NUMBA_CACHE_DIR=$(abspath .tools/lowest/kernels) .tools/lowest/bin/pytest -k 'not read_only_install' $(LOWEST_TESTS)

# Apart from .venv, which never holds PyTorch.
TRAINING := .tools/training/bin
training-setup: $(UV)
	UV_PROJECT_ENVIRONMENT=.tools/training $(subst --compile-bytecode,,$(SYNC)) --group training

MINUTES ?= 40
train: training-setup
	$(TRAINING)/python -m training $(MINUTES)
	$(TRAINING)/python -m training.verifier

test-training: training-setup
	$(TRAINING)/pytest tests/test_training.py

FUZZED ?= manifests deliveries exports descriptors records
FUZZ_SECONDS ?= 600
fuzz: $(UV)
	$(SYNC) --group fuzz
	set -e; for target in $(FUZZED); do $(BIN)/python tests/fuzz/fuzz.py $$target -max_total_time=$(FUZZ_SECONDS); done

lint: test-setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(UV)
	$(SYNC) --group docs
	$(BIN)/mkdocs build --strict

bench-setup: $(UV)
	$(SYNC) --group bench --extra transcribe

bench: bench-setup
	$(BIN)/python -m benchmarks.core $(PARTS)

bench-baselines: bench-setup
	$(BIN)/python -m benchmarks.baselines $(PARTS)

bench-report: bench-setup
	$(BIN)/python -m benchmarks.report $(PARTS)

bench-review: bench-setup
	$(BIN)/python -m benchmarks.review

bench-timing: bench-setup servers
	PYTHONPATH=tests/services $(BIN)/python -m benchmarks.timing $(PARTS)

bench-features: bench-setup
	$(BIN)/python -m benchmarks.feature_set $(PARTS)

bench-scale: bench-setup
	$(BIN)/python -m benchmarks.scale $(PARTS)

bench-shards: bench-setup
	$(BIN)/python -m benchmarks.shards $(PARTS)

bench-speed: bench-setup
	PYTHONPATH=tests/services $(BIN)/python -m benchmarks.speed $(PARTS)

bench-rights: bench-setup
	$(BIN)/python -m benchmarks.rights $(PARTS)

bench-calibration: bench-setup
	$(BIN)/python -m benchmarks.calibration $(PARTS)

bench-verdicts: bench-setup
	$(BIN)/python -m benchmarks.verdicts $(PARTS)

check-package: $(UV)
	tools/check_package.sh $(abspath $(UV))

check-platforms: $(UV)
	tools/check_platforms.sh $(UV)

include services.mk deploy.mk
