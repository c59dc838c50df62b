PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo hosts test test-servers lint format bench test-install test-windows test-long test-kills fuzz

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[s3,vectors,dev]'
	touch $@

demo: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" sh scripts/demo.sh

test: lint
	$(BIN)/pytest -q -n auto --dist worksteal -m 'not servers'

# The other tests: against sshd, Gitea, SeaweedFS, Chromium, agent hosts and a downloaded model. .ci/run installs those.
test-servers: $(READY)
	$(BIN)/pytest -q -n auto --dist worksteal -m servers

# The agent hosts that tests/hosts runs, and the Node that they need.
hosts:
	test -x .hosts/bin/node || micromamba create --yes --quiet --prefix "$(CURDIR)/.hosts" --channel conda-forge nodejs=22
	PATH="$(CURDIR)/.hosts/bin:$$PATH" npm install --global --prefix .hosts --no-audit --no-fund \
		@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for system in linux darwin win32; do $(BIN)/mypy --platform $$system --cache-dir .mypy_cache/$$system || exit 1; done
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Needs a package index and the model hub.
test-install: $(READY)
	$(BIN)/python scripts/check_install.py

# On Windows' own Python, under Wine. TESTS chooses a part.
test-windows: $(READY)
	scripts/wine.sh -m pytest -q -n auto --dist worksteal -rfEs $(TESTS)

# Ratios against baselines taken in the same run. Keep the machine idle.
bench: $(READY)
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.fleet
	$(BIN)/python -m benchmarks.history
	$(BIN)/python -m benchmarks.citation_speed
	$(BIN)/python -m benchmarks.branches
	$(BIN)/python -m benchmarks.review
	$(BIN)/python -m benchmarks.viewer
	$(BIN)/python -m benchmarks.trust

# The property tests and the sync state machine, at length and with fresh seeds.
test-long: $(READY)
	HYPOTHESIS_PROFILE=long $(BIN)/pytest -q -n auto -m hypothesis

test-kills: $(READY)
	KILLS=520 FLIPS=300 $(BIN)/pytest -q -n auto tests/faults

# atheris has an environment of its own, since it does not install everywhere.
fuzz:
	$(PYTHON) -m venv .venv-fuzz
	.venv-fuzz/bin/pip install --quiet --editable . atheris
	for target in pack objects jsonl trust; do .venv-fuzz/bin/python -m fuzz $$target -max_total_time=120 || exit 1; done
