import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom as ls


def ends(formula, data, new, fold_ids):
    """Each row's held-out prediction at the new rows, less and plus its residual."""
    means, residuals = np.empty((len(new), len(data))), np.empty(len(data))
    for fold in np.unique(fold_ids):
        held = fold_ids == fold
        model = ls.GAM(formula).fit(data[~held])
        means[:, held], residuals[held] = model.predict(new)[:, None], abs(data["y"][held] - model.predict(data[held]))
    return means - residuals, means + residuals


@pytest.mark.parametrize(
    ("formula", "n", "n_folds", "refit"),
    [("y ~ s(x)", 240, 5, "all"), ("y ~ x + z", 59, "loo", "all"), ("y ~ x + z", 59, "loo", "coefficients")],
)
def test_limits_are_the_order_statistics_of_the_definition(sample, formula, n, n_folds, refit):
    data, new = sample(n), sample(300, seed=1).assign(x=np.linspace(-1, 2, 300))
    table = ls.conformal(formula, data, level=0.9, n_folds=n_folds, seed=0, refit=refit).interval(new)
    low, high = map(
        np.sort, ends(formula, data, new, ls.cross_validate("y ~ 1", data, n_folds=n_folds, seed=0).fold_ids)
    )
    rank = math.ceil(9 * (n + 1) / 10)
    assert_allclose(table["upper"], high[:, rank - 1], atol=1e-6)
    assert_allclose(table["lower"], low[:, n - rank], atol=1e-6)
    assert_allclose(table["fit"], ls.GAM(formula).fit(data).predict(new))


def test_each_group_has_the_same_mass(data):
    options, new = {"groups": "site", "n_folds": 4, "seed": 0}, data[:5]
    _, high = ends("y ~ x", data, new, ls.cross_validate("y ~ x", data, **options).fold_ids)
    masses = (1 / data.groupby("site")["y"].transform("size") / (data["site"].nunique() + 1)).to_numpy()
    expected = [min(end for end in row if masses[row <= end].sum() >= 0.8) for row in high]
    assert_allclose(ls.conformal("y ~ x", data, level=0.8, **options).interval(new)["upper"], expected)


def test_too_few_rows_give_infinite_limits(data):
    with pytest.warns(ls.DataWarning, match="With 8 rows"):
        table = ls.conformal("y ~ x", data[:8], n_folds=4).interval({"x": [0.5, np.nan]})
    assert_allclose([table["lower"], table["upper"]], [[-np.inf, np.nan], [np.inf, np.nan]])


def test_limits_stay_in_the_range_of_the_response(data):
    assert ls.conformal(ls.GAM("count ~ x", "poisson"), data, seed=0).interval(data)["lower"].min() == 0


@pytest.mark.parametrize(("options", "named"), [({"level": 90}, "level"), ({"repeats": 2}, "repeats")])
def test_bad_options_are_named(data, options, named):
    with pytest.raises(ls.InputError, match=named):
        ls.conformal("y ~ x", data, **options)
