"""Classes, survival times and several formulas, from the command."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import sample

import lissom as ls


@pytest.fixture
def rows(lissom):
    frame = pd.DataFrame(sample(150))[["x", "z", "g", "amount", "hit", "uneven"]]
    frame.to_csv("rows.csv", index=False)
    return frame


def test_each_class_gets_its_columns(lissom, rows):
    assert lissom("fit", "rows.csv", "g ~ x", "--family", "multinomial", "--save", "m.lissom", "--json").status == 0
    model = ls.GAM("g ~ x", "multinomial").fit(rows)
    assert_allclose(lissom("predict", "m.lissom", "rows.csv").frame[["fit_a", "fit_b", "fit_c"]], model.predict(rows))
    table = lissom("predict", "m.lissom", "rows.csv", "--interval", "confidence").frame
    assert_allclose(table["upper_b"], model.interval(rows).query("`class` == 'b'")["upper"])
    assert np.isfinite(lissom("cv", "rows.csv", "g ~ x", "--family", "multinom", "--json").json["cv_score"])


def test_survival_curves(lissom, rows):
    assert lissom("fit", "rows.csv", "Surv(amount, hit) ~ x", "--family", "weibull", "--save", "m.lissom").status == 0
    table = lissom("predict", "m.lissom", "rows.csv", "--time", "2", "--time", "3.5").frame
    expected = ls.GAM("Surv(amount, hit) ~ x", "weibull").fit(rows).survival(rows, [2, 3.5])
    assert_allclose(table[["survival_2", "survival_3.5"]], expected)


def test_later_formulas_and_quantiles(lissom, rows):
    later = "--next-formula", "~ x", "--next-formula", "~ z"
    assert lissom("fit", "rows.csv", "uneven ~ x", "--family", "shash", *later, "--save", "m.lissom").status == 0
    expected = ls.GAM(["uneven ~ x", "~ x", "~ z"], "shash").fit(rows).quantiles(rows, 0.9)
    assert_allclose(lissom("predict", "m.lissom", "rows.csv", "--quantile", "0.9").frame[["quantile_0.9"]], expected)
