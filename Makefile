PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo test test-live lint lock

install: $(INSTALLED)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --system-certs --compile-bytecode --python $(BIN)/python \
		--requirement requirements.lock --editable .
	touch $@

# DEMO takes further options, such as DEMO="--model HuggingFaceTB/SmolLM2-360M-Instruct".
demo: $(INSTALLED)
	$(BIN)/llmkg ask examples/company.jsonl --questions examples/questions.jsonl $(DEMO)

test: $(INSTALLED)
	$(BIN)/pytest

test-live: $(INSTALLED)
	$(BIN)/pytest -m live

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: | $(BIN)/uv
	$(BIN)/uv pip compile --system-certs --quiet --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make lock" --group dev pyproject.toml --output-file requirements.lock
