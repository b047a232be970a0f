import numpy as np
import pandas as pd
import pytest

import lissom as ls
from lissom.cli import main


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x, g = rng.uniform(size=200), rng.choice(["a", "b"], 200)
    rows = pd.DataFrame({"x": x, "g": g, "t": rng.exponential(np.exp(x)), "died": rng.integers(2, size=200)})
    rows.to_csv("rows.csv", index=False)
    return rows


def test_a_cox_model_gives_curves_with_bands(rows):
    formula = "Surv(t, died) ~ s(x) + strata(g)"
    assert main(["fit", "rows.csv", formula, "--family", "cox", "--save", "model", "--report", "report.html"]) == 0
    assert main(["predict", "model", "rows.csv", "--time", "2", "--interval", "confidence", "-o", "out.csv"]) == 0
    expected = ls.GAM(formula, "cox").fit(rows).survival_interval(rows, 2)[["fit", "lower", "upper"]]
    found = pd.read_csv("out.csv")[["survival_2", "survival_lower_2", "survival_upper_2"]]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_several_quantiles_stand_side_by_side(rows):
    family = ["--family", "quantile", "--parameter", "q=0.1,0.9", "--parameter", "noise=constant"]
    assert main(["fit", "rows.csv", "t ~ s(x)", *family, "--save", "model", "--report", "report.html"]) == 0
    assert main(["predict", "model", "rows.csv", "-o", "out.csv"]) == 0
    expected = ls.GAM("t ~ s(x)", ls.Quantile([0.1, 0.9], noise="constant")).fit(rows).predict(rows)
    np.testing.assert_allclose(pd.read_csv("out.csv")[["fit_0.1", "fit_0.9"]], expected, rtol=1e-5)
