import csv
import io
import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from lissom.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.reader(io.StringIO(self.out)))

    @property
    def frame(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), skip_blank_lines=False)

    @property
    def error(self):
        """The one message of a refusal."""
        assert (self.status, self.out, self.err.count("Error")) == (2, "", 1), self.err
        return self.err


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 120
    x, z, g = rng.uniform(size=n), rng.uniform(size=n), rng.choice(list("abcdef"), n)
    eta = np.sin(6 * x) + z
    columns = {"x": x, "z": z, "g": g, "t": rng.permutation(n), "w": rng.integers(1, 4, n)}
    columns["day"] = np.datetime64("2024-01-01") + columns["t"]
    return pd.DataFrame(columns | {"y": eta + rng.normal(0, 0.3, n), "n": rng.poisson(np.exp(eta + 1))})


@pytest.fixture
def lissom(tmp_path, monkeypatch, capsys, frame):
    """Runs the command in a folder that holds air.csv, and `frame` as d.csv."""
    shutil.copy(Path(__file__).parents[2] / "examples" / "airquality.csv", tmp_path / "air.csv")
    frame.to_csv(tmp_path / "d.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return lambda *words: Run(main(list(map(str, words))), *capsys.readouterr())
