"""The command on a full disk, and on Windows."""

import contextlib
import os
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import pytest

import lissom as ls
from lissom.cli import main


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(np.random.default_rng(0).random((20_000, 2)), columns=["x", "y"])
    rows.to_csv("rows.csv", index=False)
    rows.to_parquet("rows.parquet")
    ls.GAM("y ~ x").fit(rows).save("model")


@contextlib.contextmanager
def little_room():
    """Writes fail as they would on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_under_scratch_files_is_named_in_plain_words(rows):
    with (
        little_room(),
        pytest.raises(ls.LissomError, match=r"^[^{]*File too large\. Free some space there, or set TMPDIR"),
    ):
        ls.GAM("y ~ x").fit(duckdb.read_csv("rows.csv"))


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_full_disk_under_the_output_is_named_in_plain_words(rows, output, capsys):
    with little_room():
        status = main(["predict", "model", "rows.parquet", "-o", output])
    message = " ".join(capsys.readouterr().err.split())
    assert (status, "{" in message) == (2, False)
    assert "File too large. Free some space" in message


def test_windows_does_not_take_a_formula_for_a_pattern(rows, monkeypatch, capsys):
    """There the parser would expand `*` and `~` in the process's arguments, as a shell does."""
    open("y ~ x:y + x", "w").close()
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("sys.argv", ["lissom", "fit", "rows.csv", "y ~ x*x"])
    assert main() == 0
    assert "y ~ x*x" in capsys.readouterr().out
