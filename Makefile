PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv
PAPERS ?= $(DRPIXEL_TEST_DATA)/papers
WORK ?= runs/bench

.PHONY: setup demo lint extras test check bench

setup: .venv/installed

# Any Python can run uv, which then finds or fetches the one that .python-version names.
# It starts outside the checkout, where pyenv does not read that file and refuse a version that it lacks.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet --disable-pip-version-check 'uv>=0.14,<1'

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear

.venv/installed: pyproject.toml .venv/pyvenv.cfg | $(UV)
	$(UV) pip install --python .venv --compile-bytecode -e '.[dev]'
	@touch $@

demo: setup
	$(BIN)/python -m drpixel.examples demo/papers
	$(BIN)/drpixel ask "Which site had the largest share of bleached coral cover?" \
		--pdfs demo/papers --corpus demo/corpus --html demo/report.html

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each extra can be installed. This installs nothing.
extras: setup
	for extra in $$($(BIN)/python -c 'from importlib.metadata import metadata; print(*metadata("drpixel").get_all("Provides-Extra"))'); do \
		$(UV) pip compile --quiet --python .venv --python-platform x86_64-manylinux_2_36 --extra $$extra pyproject.toml >/dev/null || exit 1; \
	done

# Two workers, as much of a test's time goes in waiting for one process to start.
test: setup
	$(BIN)/python -m compileall -q drpixel  # once, for hundreds of processes that may not write it themselves
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

# Lint, and the tests that need neither Ray nor a model.
check: lint
	$(BIN)/pytest --numprocesses 2 -m 'not slow'

# An estimated 80 minutes on two cores, and 25 GB of disk. PAPERS is a folder of real PDFs with 300 pages or more.
bench: setup
	@test -d "$(PAPERS)" || { echo "Name a folder of PDFs: make bench PAPERS=..."; exit 2; }
	$(UV) pip install --quiet --python .venv -e '.[bench]'
	rm -rf $(WORK)/large
	$(BIN)/python benchmarks/ingest.py pages $(PAPERS)
	$(BIN)/python benchmarks/ingest.py encoder $(PAPERS) --keep $(WORK)/large
	$(BIN)/python -m drpixel.examples $(WORK)/small
	$(BIN)/drpixel ingest $(WORK)/small --corpus $(WORK)/small.corpus
	$(BIN)/python benchmarks/interfaces.py $(WORK)/small.corpus $(WORK)/large/pdfs.corpus
	$(BIN)/python benchmarks/search.py $(WORK) --pages 1062153 --against torch
	$(BIN)/python benchmarks/search.py $(WORK) --pages 200000 --against faiss
	$(BIN)/python benchmarks/context.py
	test -d $(WORK)/serve || $(BIN)/python benchmarks/serve.py build $(WORK)/serve $(PAPERS)
	$(BIN)/python benchmarks/serve.py run $(WORK)/serve
	$(BIN)/python benchmarks/training.py credit
	$(BIN)/python benchmarks/training.py step
	$(BIN)/python benchmarks/training.py rollouts

.PHONY: test-vllm test-gpu

# vLLM holds torch and transformers at versions of its own, so it has its own environment.
.venv-vllm/installed: pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --allow-existing .venv-vllm
	$(UV) pip install --python .venv-vllm --compile-bytecode -e '.[llm,dev]'
	@touch $@

# Our requests and engine arguments against the code of vLLM, and our models on its older transformers. It needs no GPU.
test-vllm: .venv-vllm/installed
	.venv-vllm/bin/pytest tests/vllm_front_end tests/models/test_chat_local.py tests/training/test_credit.py tests/training/test_sft.py

# The gpu profile with real weights, on a card of 24 GB. It leaves out tests/conftest.py, which hides the GPU.
test-gpu: .venv-vllm/installed
	.venv-vllm/bin/pytest --confcutdir tests/gpu --verbose tests/gpu
