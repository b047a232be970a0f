import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import lissom as ls
from lissom.cli import main
from lissom.crossval import noise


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


@pytest.fixture(scope="module")
def uneven():
    """Noise that grows with x and is larger in one group, though the mean is not monotone in either."""

    def make(n, seed):
        rng = np.random.default_rng(seed)
        x, z, g = rng.uniform(size=n), rng.uniform(size=n), rng.choice(list("ab"), n)
        errors = (0.1 + x) * np.where(g == "a", 1, 3) * rng.normal(size=n)
        return pd.DataFrame({"x": x, "z": z, "g": g, "y": np.sin(6 * x) + z + errors})

    return make


@pytest.mark.parametrize("model", ["y ~ s(x) + z + g", (make_pipeline(SplineTransformer(), Ridge()), "y ~ x + z + g")])
def test_coverage_holds_where_the_noise_is_low_and_where_it_is_high(uneven, model):
    new = uneven(8000, 1)
    band = ls.conformal(model, uneven(1500, 0), seed=0, n_folds=4).interval(new)
    covered = new.y.between(band.lower, band.upper).groupby([new.g, new.x // 0.34]).mean()
    assert_allclose(covered, 0.9, atol=0.04)


def test_rows_beyond_the_noise_models_sample_are_scaled_too(uneven, monkeypatch):
    monkeypatch.setattr(noise, "_MOST_ROWS", 500)
    new, band = uneven(4000, 1), ls.conformal("y ~ s(x) + z + g", uneven(3000, 0), seed=0, n_folds=3)
    table = band.interval(new)
    assert_allclose(new.y.between(table.lower, table.upper).groupby(new.g).mean(), 0.9, atol=0.04)


@pytest.mark.parametrize("options", [{"n_folds": 3}, {"n_folds": "loo", "refit": "coefficients"}])
def test_saved_intervals_are_the_same_also_from_the_command(uneven, options, tmp_path):
    data, new = uneven(300, 0).assign(h=["rare", *"uv" * 149, "u"]), uneven(5, 1).assign(h="rare")
    with pytest.warns(ls.DataWarning, match="average effect"):
        band = ls.conformal("y ~ s(x) + h + s(g, bs='re')", data, seed=0, **options)
    band.save(path := tmp_path / "band.lissom")
    assert "follows" in repr(ls.load(path))
    assert_allclose(ls.load(path).interval(new), band.interval(new), rtol=1e-9)
    new.to_csv(tmp_path / "new.csv")
    assert main(["predict", str(path), str(tmp_path / "new.csv"), "-o", str(tmp_path / "out.csv")]) == 0
    assert_allclose(pd.read_csv(tmp_path / "out.csv")[["fit", "lower", "upper"]], band.interval(new), rtol=1e-6)


def test_the_noise_may_follow_columns_that_are_missing_or_transformed(uneven, tmp_path):
    data = uneven(600, 0)
    data = data.assign(x=data.x.mask(data.index % 9 == 0), g=data.g.mask(data.index % 7 == 0))
    band = ls.conformal("y ~ s(scale(x)) + g", data, n_folds=3, seed=0, missing="indicator")
    band.save(tmp_path / "band")
    table = ls.load(tmp_path / "band").interval(data)
    assert_allclose(table, band.interval(data), equal_nan=False)
    assert_allclose(
        data.y.between(table.lower, table.upper).groupby([data.x > 0.5, data.g == "a"]).mean(), 0.9, atol=0.07
    )


def test_classes_have_no_interval(data):
    with pytest.raises(ls.InputError, match="one number"):
        ls.conformal("g ~ x", data, family="multinomial")
