import numpy as np
import pytest

import lissom as ls
from lissom.sklearn import GAMClassifier, GAMRegressor

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(300, 2))
Y = np.sin(7 * X[:, 0]) + 2 * X[:, 0] * X[:, 1] + RNG.normal(0, 0.2, 300)


def steps(predict):
    """The changes along x0, at many values of x1 and beyond the data."""
    return np.diff([predict(np.c_[np.full(30, x), X[:30, 1]]) for x in np.linspace(0.001, 1.2, 40)], axis=0)


@pytest.mark.parametrize("formula", [None, "s(x0) + x1", "x1 + te(log(x0), x1, k=4) - 1"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_prediction_is_monotonic(formula, sign):
    changes = sign * steps(GAMRegressor(formula, monotonic_cst=[sign, 0]).fit(X, sign * Y).predict)
    assert changes.min() > -1e-9
    assert changes.max() > 0.01


def test_probabilities_and_falling_links_are_monotonic():
    classifier = GAMClassifier(monotonic_cst={"x0": -1}).fit(X, Y > 0.5)
    for changes in (
        -steps(lambda rows: classifier.predict_proba(rows)[:, 1]),
        steps(GAMRegressor("s(x0)", ls.Gamma("inverse"), monotonic_cst={"x0": 1}).fit(X, Y + 3).predict),
    ):
        assert changes.min() > -1e-9
        assert changes.max() > 1e-3


def test_a_line_stays_a_line():
    free, held = (GAMRegressor("x0 + x1", monotonic_cst=signs).fit(X, Y).predict(X) for signs in (None, [0, 1]))
    np.testing.assert_allclose(held, free, atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "signs", "message"),
    [
        ("x0:x1", [1, 0], "cannot keep x0:x1 increasing"),
        ("s(x1, by=x0)", [1, 0], "cannot keep"),
        ("s(sin(x0))", [1, 0], "cannot keep"),
        ("s(x0, shape='decreasing')", [1, 0], "cannot keep"),
        (None, [1], "one entry for each"),
        (None, [2, 0], "-1, 0 or 1"),
        (None, {"x7": 1}, "Unknown column"),
    ],
)
def test_what_cannot_be_kept_is_refused(formula, signs, message):
    with pytest.raises(ls.InputError, match=message):
        GAMRegressor(formula, monotonic_cst=signs).fit(X, Y)


def test_unordered_classes_are_refused():
    with pytest.raises(ls.InputError, match="several classes"):
        GAMClassifier(monotonic_cst=[1, 0]).fit(X, np.arange(300) % 3)
