import numpy as np
import pandas as pd
import pytest

import lissom as ls


def table(n=40, p=60):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    data = pd.DataFrame(X * rng.lognormal(0, 3, p) + 100).add_prefix("x")
    return data.assign(g=rng.choice(list("abc"), n), one=1.0, y=X.sum(axis=1) + rng.normal(size=n))


def test_it_is_ridge_regression_on_standardised_columns_and_levels():
    data = table()
    numbers = data.filter(like="x")
    model = ls.GAM(f"y ~ ridge({', '.join(numbers)}, g, one)").fit(data)
    Z = np.c_[(numbers - numbers.mean()) / numbers.std(ddof=0), pd.get_dummies(data["g"])].astype(float)
    Z -= Z.mean(axis=0)
    [penalty] = model.state.fit.multipliers
    expected = data["y"].mean() + Z @ np.linalg.solve(Z.T @ Z + penalty * np.eye(63), Z.T @ data["y"])
    assert 5 < model.edf < 40
    np.testing.assert_allclose(model.predict(data), expected, atol=1e-5)


def test_its_terms_are_saved_checked_and_shown(tmp_path):
    data = table(200, 3)
    data = data.assign(x1=data["x1"].mask(data.index < 20))
    model = ls.GAM("y ~ ridge(x0, x1, g) + s(x2)").fit(data, missing="indicator")
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(ls.load(tmp_path / "model").predict(data), model.predict(data))
    line = model.effect("ridge(x0)", [data["x0"].mean(), data["x0"].mean() + data["x0"].std()])["fit"]
    np.testing.assert_allclose(line, [0, 1], atol=0.2)
    assert "ridge(x1)" in str(model.summary())
    assert not model.check().raise_k


@pytest.mark.parametrize("terms", ["ridge()", "ridge(x0, k=3)", "ridge(x0):g"])
def test_mistakes_are_named(terms):
    with pytest.raises(ls.FormulaError, match="ridge"):
        ls.GAM(f"y ~ {terms}")


def test_its_variables_may_also_be_smoothed():
    data = table()
    both = ls.GAM("y ~ ridge(x0, x1) + ti(x0, x1, k=3)").fit(data)
    copied = ls.GAM("y ~ ridge(x0, x1) + ti(a, b, k=3)").fit(data.assign(a=data["x0"], b=data["x1"]))
    np.testing.assert_allclose(both.fitted_values, copied.fitted_values, atol=1e-6)
