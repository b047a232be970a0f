"""New rows that the training rows do not support."""

import warnings

import numpy as np
import pandas as pd
import pytest

import lissom as ls


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(1, 2, (2, 400))
    g, h = rng.choice(list("abc"), 400), rng.choice(list("uv"), 400)
    return pd.DataFrame({"x": x, "z": z, "g": g, "h": h, "y": np.sin(5 * x) + z + rng.normal(0, 0.2, 400)})


@pytest.mark.parametrize("empty", ["au", "av", "bu", "cv"])
def test_only_the_empty_cell_lacks_a_prediction(rows, empty):
    kept = rows[rows.g + rows.h != empty]
    model = ls.GAM("y ~ g * h").fit(kept)
    cells = pd.DataFrame({"g": list("aabbcc"), "h": list("uvuvuv")})
    means = kept.groupby(kept.g + kept.h).y.mean().reindex(cells.g + cells.h)
    with pytest.warns(ls.DataWarning, match="'g' and 'h'"):
        np.testing.assert_allclose(model.predict(cells), means)
    with pytest.warns(ls.DataWarning, match="'g' and 'h'"):
        np.testing.assert_array_equal(model.interval(cells).isna().all(axis=1), means.isna())
    assert np.isfinite(model.predict(cells, exclude=["h", "g:h"])).all()


@pytest.mark.parametrize("formula", ["y ~ x + z + total", "y ~ s(x) + s(z) + s(total)", "y ~ 0 + x + z + total"])
@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_aliased_columns_predict_only_while_they_agree(rows, formula, unit):
    model = ls.GAM(formula).fit(rows.assign(total=unit * (rows.x + rows.z)), weights=np.full(400, unit))
    with pytest.warns(ls.DataWarning, match="'total', 'x' and 'z'"):
        fits = model.predict({"x": 1.5, "z": 1.25, "total": unit * np.array([2.75, 2.8])})
    assert np.isnan(fits).tolist() == [False, True]


@pytest.mark.parametrize("formula", ["y ~ x + s(x)", "y ~ s(x) + s(z) + te(x, z)", "y ~ g + s(x) + s(x, by=g)"])
def test_terms_that_overlap_everywhere_leave_no_gap(rows, formula):
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(ls.GAM(formula).fit(rows).predict(rows.assign(x=rows.z + 0.9, z=rows.x - 0.9))).all()


def test_a_constant_column_has_no_effect_to_extend(rows):
    model = ls.GAM("y ~ s(x) + c").fit(rows.assign(c=0.3))
    with pytest.warns(ls.DataWarning, match="a value of 'c'"):
        fits = model.predict({"x": 1.5, "c": [0.3, float(np.float32(0.3)), 0.31]})
    assert np.isnan(fits).tolist() == [False, False, True]


def test_a_far_value_names_its_column(rows):
    model = ls.GAM("y ~ s(log(x)) + s(z, bs='cc')").fit(rows)
    with warnings.catch_warnings(action="error"):
        model.predict({"x": [0.6, 3.9], "z": 1e6})
    with pytest.warns(ls.DataWarning, match="'x'"):
        model.interval({"x": [1.5, 4.1], "z": 1})


@pytest.mark.parametrize("formula", ["y ~ s(log(x)) + z", "y ~ te(x, z)", "y ~ s(x, by=z)", "y ~ poly(x, 3) + g:z"])
def test_labels_and_columns_add_up(rows, formula):
    model = ls.GAM(f"{formula} + offset + offset(x) + offset(2 * z)").fit(new := rows.assign(offset=rows.x * rows.z))
    terms, whole = model.predict_terms(new), model.predict(new)
    np.testing.assert_allclose(terms.sum(axis=1), whole)
    np.testing.assert_allclose(model.predict(new, exclude="offset"), whole - terms["offset"], atol=1e-9)
    np.testing.assert_allclose(model.predict(new, exclude="offset(2*z)"), whole - 2 * new.z, atol=1e-9)


def test_terms_with_one_label_stay_apart(rows):
    data = rows.assign(h=np.where(rows.h == "u", "1", "11"), h1=np.where(rows.g == "a", "1", "2"))
    model = ls.GAM("y ~ h + h1 + s(x, by=h) + s(x, by=h1)").fit(data)
    assert list(model.term_edf) == ["s(x):h1", "s(x):h11", "s(x):h11#2", "s(x):h12"]
    assert ls.GAM("y ~ h + h11").fit(data.assign(h11=rows.z)).coefficient_names[1:] == ["h11", "h11#2"]
    terms = model.predict_terms(data)
    for label in ("s(x):h", "s(x, by=h)"):
        without = terms.drop(columns=["s(x):h1", "s(x):h11"]).sum(axis=1)
        np.testing.assert_allclose(model.predict(data, exclude=label), without, atol=1e-9)


@pytest.mark.parametrize("formula", ["y ~ s(log(x)) + z", "y ~ te(x, z)", "y ~ s(x, by=z)", "y ~ x + z + I(x + z)"])
def test_flat_extrapolation_holds_the_ends(rows, formula):
    flat, linear = (ls.GAM(formula).fit(rows, extrapolate=rule) for rule in ("flat", "linear"))
    far = pd.DataFrame({"x": [1e-3, 1.5, 1e9], "z": [-1e6, 1.5, 7]})
    with warnings.catch_warnings(action="error"):
        band = flat.interval(far)
    assert np.isfinite(band).all(axis=None)
    if "I(" not in formula:
        pd.testing.assert_frame_equal(
            band, linear.interval(far.clip(rows[["x", "z"]].min(), rows[["x", "z"]].max(), axis=1))
        )


def test_flat_extrapolation_leaves_periods_and_offsets(rows):
    model = ls.GAM("y ~ s(x, bs='cc') + offset(z)", knots={"x": [1, 2]}).fit(rows, extrapolate="flat")
    fits = model.predict({"x": [1.25, 5.25], "z": [1, 101]})
    assert fits[1] - fits[0] == pytest.approx(100)


def test_folds_hold_the_ends_of_their_own_rows(rows):
    folds = 1 * (rows.x > 1.5)
    result = ls.cross_validate("y ~ s(x) + z", rows, folds=folds, extrapolate="flat")
    low = ls.GAM("y ~ s(x) + z").fit(rows[folds == 0], extrapolate="flat")
    np.testing.assert_allclose(result.predictions[folds == 1], low.predict(rows[folds == 1]))


@pytest.mark.parametrize(
    "options", [{"n_folds": 5}, {"refit": "smoothing"}, {"n_folds": "loo", "refit": "coefficients"}]
)
def test_a_held_out_row_in_an_empty_cell_has_no_prediction(rows, options):
    lone = (rows.g + rows.h == "bv").idxmax()
    data = rows[(rows.g + rows.h != "bv") | (rows.index == lone)]
    with pytest.warns(ls.DataWarning, match="1 held-out rows"):
        result = ls.cross_validate("y ~ g * h + s(x)", data, seed=0, **options)
    assert data.index[np.isnan(result.predictions)].tolist() == [lone]
    assert result.fold_sizes.sum() == len(data)
    assert result.cv_score == pytest.approx(np.nanmean((result.predictions - data.y) ** 2), rel=0.05)


@pytest.mark.parametrize(("family", "x"), [(ls.Binomial("log"), 2.9), (ls.Poisson("identity"), 0.1)])
@pytest.mark.parametrize("ask", [ls.GAM.predict, ls.GAM.interval])
def test_an_impossible_mean_is_pointed_out(rows, family, x, ask):
    model = ls.GAM("I(z - 1 < 0.6 * x - 0.45) ~ x", family).fit(rows)
    ask(model, rows)
    with pytest.warns(ls.DataWarning, match="impossible"):
        ask(model, {"x": [x]})
