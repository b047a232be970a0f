"""The cache of compiled kernels never runs old code, and never stops a fit."""

import importlib
import shutil
import sys

import pytest

OUTER = """
from lissom.compiled import kernel
from toy.inner import SHIFT, double

@kernel
def outer(x):
    return double(x) + SHIFT
"""
INNER = """
from lissom.compiled import kernel

SHIFT = 1

@kernel
def double(x):
    return 2 * x

def unrelated():
    return 0
"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (folder := tmp_path / "toy").mkdir()
    for name, text in {"__init__": "", "outer": OUTER, "inner": INNER}.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    return folder


def imported():
    """The kernel, as a new process would find it."""
    for name in "toy", "toy.outer", "toy.inner":
        sys.modules.pop(name, None)
    return importlib.import_module("toy.outer").outer


def run():
    """The answer, and whether it came from the cache."""
    outer = imported()
    return outer(10), bool(outer.stats.cache_hits)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("2 * x", "3 * x", (31, False)), ("SHIFT = 1", "SHIFT = 5", (25, False)), ("return 0", "return 7", (21, True))],
)
def test_a_kernel_is_compiled_again_only_if_something_that_it_uses_changed(toy, old, new, expected):
    assert run() == (21, False)
    (toy / "inner.py").write_text(INNER.replace(old, new))
    assert run() == expected
    assert run() == (expected[0], True)


def test_an_upgrade_under_a_running_process_does_not_file_old_code_as_new(toy):
    old = imported()
    (toy / "inner.py").write_text(INNER.replace("2 * x", "3 * x"))
    assert (old(10), run()[0]) == (21, 31)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:900] + b"\xff\x00" * 8 + b[916:]])
def test_a_damaged_cache_is_mended(toy, damage):
    run()
    for entry in (toy / "__pycache__").iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert [run(), run()] == [(21, False), (21, True)]


def test_a_cache_that_becomes_unwritable_is_passed_over(toy):
    """A file stands where the folder would be, because permissions do not bind root."""
    outer = imported()
    shutil.rmtree(toy / "__pycache__")
    (toy / "__pycache__").touch()
    assert outer(10) == 21


def test_kernels_run_where_no_cache_can_be_made(toy, monkeypatch):
    (blocked := toy / "__pycache__").touch()
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(blocked))
    assert [run(), run()] == [(21, False), (21, False)]
