PYTHON ?= python3

.PHONY: demo test test-lowest lint bench clean

demo: .venv/.plain
	@.venv/bin/python examples/demo.py

test: .venv/.test
	.venv/bin/pytest -q -n 2 --dist loadfile

# Each ">=" of pyproject.toml becomes "==". Those releases have wheels for Python 3.11 and 3.12.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	grep -oE '"[a-z][][a-z,-]*>=[0-9.]+"' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > .venv-lowest/lowest.txt
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/lowest.txt --editable ".[test]"
	NUMBA_CACHE_DIR=.venv-lowest/kernels .venv-lowest/bin/pytest -q -n 2 --dist loadfile

lint: .venv/.lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv/.bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv/bin/python benchmarks/speed.py $(ONLY)

clean:
	rm -rf .venv .venv-lowest

.venv/.plain: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable .
	@touch $@

.venv/.%: .venv/.plain
	.venv/bin/pip install --quiet --editable ".[$*]"
	@touch $@
