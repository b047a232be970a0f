"""Cox models against survival's coxph, mgcv's cox.ph and the partial likelihood's definition."""

import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lissom as ls
from lissom.fitting import Options, open_rows, set_up
from lissom.linalg import Arrow, invert

R = json.loads(Path(__file__).with_name("cox_reference.json").read_text())
DATA, TIMES = pd.DataFrame(R["data"]), R["times"]


def fitted(terms, data=DATA, **options):
    return ls.GAM(f"Surv(time, event) ~ {terms}", "cox").fit(data, **options)


def partial_loss(data, eta):
    at_risk = (data.time.values[:, None] <= data.time.values) & (data.centre.values[:, None] == data.centre.values)
    return (data.w * data.event) @ (np.log(at_risk @ (data.w * np.exp(eta))) - eta)


def test_a_weighted_stratified_model_is_that_of_coxph():
    model, expected = fitted("x + z * g + strata(centre)", weights="w"), R["linear"]
    assert model.coefficient_names == ["x", "z", "gb", "gc", "z:gb", "z:gc"]
    np.testing.assert_allclose(model.coefficients, expected["coefficients"], atol=1e-6)
    np.testing.assert_allclose(model.summary().parametric["se"], expected["se"], rtol=1e-5)
    assert model.log_likelihood == pytest.approx(expected["loglik"][1])
    assert model.summary().null_deviance - model.deviance == pytest.approx(2 * np.diff(expected["loglik"])[0], rel=1e-5)
    np.testing.assert_allclose(model.residuals("martingale"), expected["martingale"], atol=1e-5)
    band = model.survival_interval(DATA[:6], TIMES)
    for ours, theirs in {"fit": "survival", "se": "survival_se", "lower": "lower", "upper": "upper"}.items():
        np.testing.assert_allclose(band[ours], expected[theirs], atol=1e-5, err_msg=ours)
    np.testing.assert_allclose(model.design_matrix(DATA) @ model.coefficients, np.log(model.predict(DATA)), atol=1e-9)


def test_residuals_medians_and_the_test_of_proportionality_are_those_of_coxph():
    model, expected = fitted("x + z + g + strata(centre)"), R["plain"]
    np.testing.assert_allclose(model.residuals(), expected["deviance"], atol=1e-5)
    in_order = DATA[DATA.event == 1].sort_values(["centre", "time"], kind="stable").index
    schoenfeld = model.residuals("schoenfeld")
    np.testing.assert_allclose(schoenfeld[in_order], expected["schoenfeld"], atol=1e-5)
    assert np.isnan(schoenfeld[DATA.event == 0]).all()
    np.testing.assert_array_equal(model.quantiles(DATA[:6], 0.5)[:, 0], pd.to_numeric(expected["medians"], "coerce"))
    tests = model.check().proportional_hazards
    np.testing.assert_allclose(tests[["statistic", "df", "p_value"]], expected["zph"], rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "terms"), [("smooth", "s(x) + s(z) + g"), ("frailty", "s(x, bs='cr') + z + s(factor(site), bs='re')")]
)
def test_smooths_are_those_of_mgcv(name, terms):
    model, expected = fitted(terms), R[name]
    assert model.edf == pytest.approx(expected["edf"], abs=0.01)
    band = model.survival_interval(DATA[:6], TIMES)
    np.testing.assert_allclose(band["fit"], expected["survival"], atol=1e-4)
    np.testing.assert_allclose(band["se"], expected["se"], atol=1e-4)


def cut_into_stretches(monkeypatch, bins):
    monkeypatch.setattr("lissom.fitting.hazards.problem._stretch_length", lambda layout: bins)


@pytest.mark.parametrize(("shard_rows", "bins"), [(1000, 1000), (40, 1000), (1000, 4), (7, 30)])
def test_the_likelihood_and_its_three_derivatives(shard_rows, bins, monkeypatch):
    def blocks(rows, layout):
        return [rows.take(slice(first, first + shard_rows)) for first in range(0, len(rows), shard_rows)]

    monkeypatch.setattr("lissom.backends.shards.blocks_of", blocks)
    cut_into_stretches(monkeypatch, bins)
    model = ls.GAM("Surv(time, event) ~ s(x, k=5) + g + offset(z) + strata(centre)", "cox").specification
    setup = set_up(open_rows(DATA, model, "w"), model, Options())
    likelihood, transform, rng = setup.problem.likelihood, setup.design.transform, np.random.default_rng(0)
    at, step, root = rng.normal(size=6) / 3, 1e-5 * rng.normal(size=6), rng.normal(size=(6, 6))
    here, before, after = (
        likelihood.expand(b, np.empty(0), observed=True, expected=False) for b in (at, at - step, at + step)
    )
    columns = transform.rows(setup.design.layout.matrix(setup.rows.part.variables))
    assert here.loss == pytest.approx(partial_loss(DATA, columns @ at + DATA.z.values))
    assert here.gradient @ step == pytest.approx((after.loss - before.loss) / 2, rel=1e-6)
    np.testing.assert_allclose(here.hessian @ step, (after.gradient - before.gradient) / 2, rtol=1e-6)
    matrix, _ = invert(Arrow.of_core(np.linalg.inv(root @ root.T)))
    third = likelihood.curvature_gradient(here, matrix, expected=False).in_coefficients
    assert third @ step == pytest.approx(np.sum(root @ root.T * (after.hessian - before.hessian).dense()) / 2, rel=1e-6)


@pytest.mark.parametrize("strata", ["", "+ strata(centre)", "+ strata(site, g)"])
def test_stretches_of_event_times_change_no_result(strata, monkeypatch, tmp_path):
    def results(model):
        model.save(tmp_path / "cox.lissom")
        copies = model, ls.load(tmp_path / "cox.lissom"), pickle.loads(pickle.dumps(model))
        bands = [each.survival_interval(DATA, TIMES, unconditional=True) for each in copies]
        drawn = model.plot_diagnostics().axes[3].lines[1].get_data()
        tests = model.check().proportional_hazards["statistic"]
        return [*bands, drawn, tests, model.residuals("schoenfeld"), model.summary().null_deviance]

    whole = results(fitted(f"s(x) + z {strata}", weights="w"))
    cut_into_stretches(monkeypatch, 5)
    for ours, expected in zip(results(fitted(f"s(x) + z {strata}", weights="w")), whole, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-8)


def test_a_large_fit_holds_no_row_of_the_model_matrix_for_each_event(monkeypatch):
    monkeypatch.setenv("LISSOM_THREADS", "1")
    rng, terms = np.random.default_rng(0), "s(x, bs='cr', k=200, sp=1)"
    data = pd.DataFrame({"x": rng.uniform(size=50_000), "time": rng.exponential(size=50_000), "event": 1})
    fitted(terms, data[:1000])
    tracemalloc.start()
    fitted(terms, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) * 200 * 8 / 2


def test_only_the_order_of_the_times_matters_and_rounding_does_not_split_ties():
    noisy = DATA.assign(time=np.log1p(DATA.time) * (1 + 2e-16 * (DATA.index % 3)), z=DATA.z + 1e6)[::-1]
    np.testing.assert_allclose(fitted("s(x) + z", noisy).predict(noisy)[::-1], fitted("s(x) + z").predict(DATA), 1e-6)


def test_a_model_without_terms_is_nelson_and_aalens():
    events = DATA[DATA.centre == 2].groupby("time").event.agg(["sum", "size"])
    hazard = (events["sum"] / events["size"][::-1].cumsum()[::-1]).cumsum()
    model = fitted("strata(centre)")
    np.testing.assert_allclose(model.survival({"centre": [2]}, hazard.index), [np.exp(-hazard)])
    assert model.survival({"centre": [2]}, [-1, 0]).tolist() == [[1, 1]]
    assert model.edf == pytest.approx(0)


def test_a_column_that_the_strata_fix_is_aliased():
    model = fitted("z + I(centre > 1) + strata(centre)")
    assert model.summary().aliased == ["I(centre > 1)TRUE"]
    np.testing.assert_allclose(model.survival(DATA, TIMES), fitted("z + strata(centre)").survival(DATA, TIMES), 1e-6)


def test_strata_of_several_columns_are_their_combinations():
    joined = DATA.assign(both=DATA.g + DATA.centre.astype(str))
    two, one = (fitted(f"s(x) + strata({by})", joined).survival(joined, TIMES) for by in ("g, centre", "both"))
    np.testing.assert_allclose(two, one, atol=1e-8)
    model = fitted("z + strata(g, centre)", DATA[joined.both != "a1"])
    assert np.isfinite(model.predict({"z": [0]})).all()  # the relative hazard needs no stratum
    with pytest.raises(ls.InputError, match="No row was fitted in the stratum"):
        model.survival(DATA, TIMES)


def test_a_level_without_events_is_named():
    with pytest.warns(ls.ConvergenceWarning, match="Separation.* by g\\."):
        model = fitted("z + g", DATA.assign(event=DATA.event * (DATA.g != "c")))
    assert model.coefficients[0] == pytest.approx(fitted("z + g", DATA[DATA.g != "c"]).coefficients[0], abs=1e-4)


def test_an_effect_that_fades_is_found():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, 800))
    time = rng.exponential(size=800) ** (1 / (0.5 + 2 * x)) * np.exp(-x)
    check = fitted("s(x) + z", pd.DataFrame({"x": x, "z": z, "time": time, "event": 1})).check()
    assert "The effect of s(x) changes with time" in str(check)


@pytest.mark.parametrize(
    ("formula", "family", "options", "message"),
    [
        ("Surv(time, event > 1) ~ x", "cox", {}, "needs some events"),
        ("Surv(time - 5, event) ~ x", "cox", {}, "a time of zero or more"),
        ("Surv(time, event, type='left') ~ x", "cox", {}, "The cox family takes"),
        ("Surv(time, event) ~ x * strata(g)", "cox", {}, "cannot be part of an interaction"),
        ("Surv(time, event) ~ x + strata(g)", "weibull", {}, "needs the cox family"),
        ("Surv(time, event) ~ s(x)", "cox", {"method": "NCV"}, "cannot leave single rows out"),
    ],
)
def test_bad_input_names_its_cause(formula, family, options, message):
    with pytest.raises(ls.LissomError, match=message):
        ls.GAM(formula, family).fit(DATA, **options)


def test_too_many_event_times_are_refused(monkeypatch):
    monkeypatch.setattr("lissom.fitting.hazards.problem.MOST_RISK_SET_ENTRIES", 100)
    with pytest.raises(ls.InputError, match="Round the times"):
        fitted("s(x)")


@pytest.mark.parametrize("family", ["weibull", "censored_normal"])
def test_parametric_curves_have_bands_like_the_bootstraps(family):
    rng, formula = np.random.default_rng(0), "Surv(time, event) ~ z"
    data = DATA.assign(time=20 + 4 * DATA.z + 5 * rng.normal(size=300) if family != "weibull" else rng.weibull(2, 300))
    times, new = data.time.quantile([0.3, 0.8]), {"z": [0.5]}
    draws = [
        ls.GAM(formula, family).fit(data.iloc[rng.integers(300, size=300)]).survival(new, times) for _ in range(60)
    ]
    band = ls.GAM(formula, family).fit(data).survival_interval(new, times)
    np.testing.assert_allclose(band["se"], np.std(draws, axis=0)[0], rtol=0.25)


@pytest.mark.parametrize("folds", ["g", "centre"])
def test_folds_are_scored_as_verweij_and_van_houwelingen_do(folds):
    def deviance(data, model):
        events = (1.0 * data.w * data.event).groupby([data.centre, data.time]).sum()
        return 2 * (partial_loss(data, model.predict(data, scale="link")) - events @ np.log(events.clip(1e-9)))

    expected = []
    for level, rows in DATA.groupby(folds):
        model = fitted("s(x) + z + strata(centre)", training := DATA[DATA[folds] != level], weights="w")
        expected.append((deviance(DATA, model) - deviance(training, model)) / len(rows))
    np.testing.assert_allclose(ls.cross_validate(model, DATA, folds=folds).cv_scores, expected, rtol=1e-5)


def test_cross_validation_ranks_models_of_the_same_strata():
    model = fitted("s(x) + z + w + strata(centre)")
    assert set(ls.drop_each_term(model, DATA, n_folds=3, seed=0)["model"][:2]) == {"(none)", "w"}
    assert ls.cross_validate(model, DATA, n_folds=3, seed=0, metric="concordance").cv_score > 0.62
    with pytest.raises(ls.InputError, match="different strata"):
        ls.compare({"strata": model, "none": fitted("z")}, DATA)
    for rival in fitted("z"), ls.GAM("Surv(time, event) ~ z", "weibull").fit(DATA):
        with pytest.raises(ls.InputError, match="same strata"):
            ls.aic([model, rival])


def test_the_diagnostics_show_the_schoenfeld_residuals():
    model = fitted("z + x")
    times, residuals = model.plot_diagnostics().axes[3].lines[1].get_data()
    np.testing.assert_array_equal(times, DATA.time[DATA.event == 1])
    np.testing.assert_allclose(residuals, model.residuals("schoenfeld")[DATA.event == 1] @ model.coefficients)


def test_shapes_and_correlated_frailties():
    curve = fitted("s(x, shape='decreasing') + z").predict({"x": np.linspace(0, 1, 50), "z": np.zeros(50)})
    assert (np.diff(curve) <= 1e-9).all()
    free, independent = (fitted(f"x + z + (1 + z {bar} site)") for bar in ("|", "||"))
    assert independent.criterion - 2 < free.criterion < independent.criterion + 1e-4


def test_a_missing_stratum_can_be_one_of_its_own():
    lacking = DATA.assign(centre=DATA.centre.where(DATA.centre < 3))
    models = {fitted("z + strata(centre)", lacking, missing="indicator"): lacking, fitted("z + strata(centre)"): DATA}
    np.testing.assert_allclose(*(model.survival(data, TIMES) for model, data in models.items()))
    np.testing.assert_allclose(*(ls.cross_validate(model, data, folds="g").cv_scores for model, data in models.items()))


def test_a_column_that_gives_the_times_away_is_suspected():
    x = np.random.default_rng(0).uniform(size=50)
    with pytest.raises(ls.FitError, match="exact order"):
        ls.GAM("Surv(t) ~ x", "cox").fit({"t": np.exp(x), "x": x})


def test_simulated_times_follow_the_survival_curves():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=200), rng.choice(["a", "b"], 200)
    life = rng.exponential(np.exp(x + (g == "b")))
    data = {"x": x, "g": g, "time": life.clip(max=2), "died": life < 2}
    model = ls.GAM("Surv(time, died) ~ x + strata(g)", "cox").fit(data)
    new, times = {"x": [0.0, 1.0, np.nan], "g": ["a", "b", "a"]}, np.array([0.3, 1.0, 1e9])
    draws = model.simulate(new, 20_000, seed=0)
    np.testing.assert_allclose((draws[:2, :, None] > times).mean(axis=1), model.survival(new, times)[:2], atol=0.01)
    assert np.isnan(draws[2]).all()
