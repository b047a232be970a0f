"""What a summary, a check and a fit say of a model that does not suit its data."""

import warnings

import numpy as np
import pandas as pd
import pytest

import lissom as ls


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    x, g = rng.uniform(size=800), rng.choice(list("abc"), 800)
    mean, share = np.exp(1 + np.sin(4 * x)), 0.2 + 0.5 * x
    return pd.DataFrame(
        {
            "x": x,
            "g": g,
            "y": np.sin(4 * x) + rng.normal(size=800),
            "plain": rng.poisson(mean),
            "rare": rng.poisson(mean / 100),
            "spread": rng.poisson(mean * rng.gamma(2, 0.5, 800)),
            "tight": rng.binomial(8, mean / 8),
            "gappy": rng.poisson(mean) * (rng.uniform(size=800) > 0.15),
            "hits": rng.binomial(10, share),
            "clumps": rng.binomial(10, rng.beta(4 * share, 4 * (1 - share))),
            "hit": rng.uniform(size=800) < share,
        }
    )


@pytest.mark.parametrize(
    ("response", "family", "finding"),
    [
        ("plain", "poisson", None),
        ("rare", "poisson", None),
        ("spread", "nb", None),
        ("spread", "quasi_poisson", None),
        ("hit", "binomial", None),
        ("cbind(hits, 10 - hits)", "binomial", None),
        ("spread", "poisson", "overdispersed"),
        ("cbind(clumps, 10 - clumps)", "binomial", "quasi_binomial"),
        ("tight", "poisson", "underdispersed"),
        ("gappy", "poisson", "zeros"),
        ("gappy", "nb", "zero-inflated"),
    ],
)
def test_counts_that_do_not_suit_their_family(rows, response, family, finding, tmp_path):
    model = ls.GAM(f"{response} ~ s(x)", family).fit(rows)
    model.save(tmp_path / "model")
    advice = ls.load(tmp_path / "model").summary().advice
    assert finding in " ".join(advice) if finding else not advice
    assert set(advice) <= set(model.check().advice)


def test_the_dispersion_is_that_of_the_quasi_family(rows):
    fixed, free = (ls.GAM("spread ~ poly(x, 3)", family).fit(rows) for family in ("poisson", "quasi_poisson"))
    assert fixed.summary().dispersion == pytest.approx(free.scale)


@pytest.mark.parametrize("by", [["y"], ["g", "y"]])
def test_rows_sorted_by_the_response_are_no_time_series(rows, by):
    check = ls.GAM("y ~ s(x)").fit(rows.sort_values(by, ascending=False)).check()
    assert check.autocorrelation > 0.5
    assert not check.autocorrelated
    assert "sorted by the response" in str(check)


def test_a_rising_series_is_one(rows):
    data = {"t": np.arange(800), "total": rows.spread.cumsum()}
    assert "NCV" in str(ls.GAM("total ~ s(t)").fit(data).check())


def test_differences_are_negatively_autocorrelated(rows):
    assert "too wide" in str(ls.GAM("change ~ s(x)").fit(rows.assign(change=rows.y.diff())[1:]).check())


def test_ratios_and_the_modelled_level(rows):
    model = ls.GAM("answer ~ g", "binomial").fit(rows.assign(answer=np.where(rows.hit, "Yes", "no")))
    summary, cells = model.summary(exponentiate=True), pd.crosstab(rows.g, rows.hit).to_numpy()[:2]
    ratio, se = cells[1, 1] * cells[0, 0] / cells[1, 0] / cells[0, 1], np.sqrt((1 / cells).sum())
    expected = ratio * np.exp(np.array([0, -1.959964, 1.959964]) * se)
    np.testing.assert_allclose(summary.parametric.loc[1, ["estimate", "lower", "upper"]].tolist(), expected, rtol=1e-5)
    assert "probability of 'Yes'" in str(summary)


def test_a_random_slope_of_numbers_is_told_which_needs_a_factor(rows):
    with pytest.raises(ls.InputError, match=r"s\(x, factor\(subject\), bs='re'\)"):
        ls.GAM("y ~ s(x, subject, bs='re')").fit(rows.assign(subject=300 + rows.index % 9))


def test_an_ordered_factor_gives_differences_from_its_first_level(rows, tmp_path):
    data = rows.assign(g=pd.Categorical(rows.g, list("bac"), ordered=True))
    model = ls.GAM("y ~ g + s(x, k=4, fx=TRUE) + s(x, by=g, k=4, fx=TRUE)").fit(data)
    assert list(model.term_edf) == ["s(x)", "s(x):ga", "s(x):gc"]
    model.save(tmp_path / "model")
    separate = ls.GAM("y ~ g + s(x, by=g, k=4, fx=TRUE)").fit(rows)
    np.testing.assert_allclose(ls.load(tmp_path / "model").predict(rows), separate.fitted_values)
    np.testing.assert_allclose(model.effect("s(x):ga")["fit"], separate.difference("s(x):ga", "s(x):gb")["fit"])


@pytest.mark.parametrize(
    ("formula", "family", "named"),
    [
        ("hit ~ g + s(x)", "binomial", "g"),
        ("hit ~ g + s(x, by=g)", ls.Binomial(link="cloglog"), "g"),
        ("I(1e5 * plain) ~ s(x) + g", "quasi_poisson", "g"),
        ("I(y > 0) ~ x + y + g", "binomial", "y"),
    ],
)
def test_separation_names_its_term(rows, formula, family, named):
    data = rows.assign(hit=rows.hit & (rows.g != "a"), plain=rows.plain * (rows.g != "b"))
    with pytest.warns(ls.ConvergenceWarning, match=rf"Separation.* by {named}\."):
        ls.GAM(formula, family).fit(data)


def test_proportions_need_their_trials(rows):
    with pytest.warns(ls.DataWarning, match="trials"):
        ls.GAM("hits / 10 ~ x", "binomial").fit(rows)
    with warnings.catch_warnings(action="error"):
        ls.GAM("hits / 10 ~ x", "binomial").fit(rows, weights=np.full(800, 10))
        ls.GAM("hits / 10 ~ x", "quasi_binomial").fit(rows)
        ls.GAM("hit ~ x", "binomial").fit(rows)


@pytest.mark.parametrize(("response", "bound"), [("tight", "lower"), ("exp(2 * y)", "upper")])
def test_a_power_at_its_bound(rows, response, bound):
    with pytest.warns(ls.DataWarning, match=f"{bound} bound"):
        ls.GAM(f"{response} ~ x", "tw").fit(rows)


def test_a_classifier_takes_small_weights_as_shares(rows):
    from lissom.sklearn import GAMClassifier

    X, weights = rows[["x"]], 1 + rows.index % 2 * 2
    whole, shares = (GAMClassifier().fit(X, rows.hit, w).predict_proba(X) for w in (weights / 2, weights / 1600))
    np.testing.assert_allclose(shares, whole, atol=1e-8)


@pytest.mark.parametrize("family", ["hurdle_poisson", "zero_inflated_poisson"])
@pytest.mark.parametrize("rate", [0.3, 5])
def test_overdispersion_is_seen_beside_extra_zeros(family, rate):
    rng = np.random.default_rng(0)
    x, is_present = rng.uniform(size=4000), rng.uniform(size=4000) < 0.6
    plain, spread = (
        ls.GAM("y ~ x", family).fit({"x": x, "y": rng.poisson(rate * np.exp(x) * factor) * is_present}).summary()
        for factor in (1, rng.gamma(0.5, 2, 4000))
    )
    assert (plain.dispersion, plain.advice) == (pytest.approx(1, abs=0.12), [])
    assert "zero_inflated_negative_binomial" in spread.advice[0]
