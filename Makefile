PYTHON ?= python3
BIN := .venv/bin
PAPERS ?= $(DRPIXEL_TEST_DATA)/papers
WORK ?= runs/bench

.PHONY: setup demo lint test bench

setup: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "drpixel needs Python 3.11 or later; try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check -e '.[dev]'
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

test: setup
	$(BIN)/pytest

# An estimated 80 minutes on two cores, and 25 GB of disk. PAPERS is a folder of real PDFs with 300 pages or more.
bench: setup
	@test -d "$(PAPERS)" || { echo "Name a folder of PDFs: make bench PAPERS=..."; exit 2; }
	$(BIN)/pip install --disable-pip-version-check -q -e '.[bench]'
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
