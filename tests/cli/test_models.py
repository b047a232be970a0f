"""fit, cv and smooth give the library's numbers, whatever the options."""

import shlex
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import lissom as ls
from lissom import progress


@pytest.mark.parametrize(
    ("formula", "words", "model", "options"),
    [
        ("y ~ s(x)", "", {}, {}),
        ("y ~ s(x) + s(t)", "--method reml --select", {}, {"method": "REML", "select": True}),
        ("y ~ s(x)", "--weights w --gamma 3", {}, {"weights": "w", "gamma": 3}),
        ("y ~ s(x)", "--method NCV --neighbours t=4", {}, {"method": "NCV", "neighbours": ("t", 4)}),
        ("y ~ s(x)", "--method NCV --neighbours g", {}, {"method": "NCV", "neighbours": "g"}),
        ("n ~ s(x)", "--family poisson --link sqrt", {"family": ls.Poisson(link="sqrt")}, {}),
        ("n ~ s(x)", "--family negative_binomial --parameter theta=2", {"family": ls.NegativeBinomial(2)}, {}),
        ("n ~ s(x)", "--family tweedie --parameter p=estimate", {"family": ls.Tweedie(p=None)}, {}),
        ("y ~ s(x, bs='cc')", "--knots x=-0.5,1.5", {"knots": {"x": [-0.5, 1.5]}}, {}),
        ("y ~ s(day, bs='cc')", "--knots day=2024-01-01,2025-01-01", {"knots": {"day": [19723, 20089]}}, {}),
    ],
)
def test_fit(lissom, frame, formula, words, model, options):
    expected = ls.GAM(formula, **model).fit(frame, **options)
    result = lissom("fit", "d.csv", formula, *shlex.split(words), "--json").json
    np.testing.assert_allclose(
        [result["n_obs"], result["edf"], result["deviance"]], [120, expected.edf, expected.deviance], rtol=1e-5
    )


def test_fit_with_a_second_formula(lissom, frame):
    expected = ls.GAM(["y ~ s(x)", "~ z"], "gaussian_location_scale").fit(frame)
    run = lissom("fit", "d.csv", "y ~ s(x)", "--family", "gaussian_location_scale", "--scale-formula", "~ z", "--json")
    assert run.json["edf"] == pytest.approx(expected.edf)


def test_fit_prints_the_summary_and_on_request_the_check_and_a_score(lissom):
    model = ls.GAM("y ~ s(x)").fit("d.csv")
    assert lissom("fit", "d.csv", "y ~ s(x)").out == f"{model.summary()}\n"
    out = lissom("fit", "d.csv", "y ~ s(x)", "--check", "--folds", 4).out
    assert str(model.check(0)) in out
    assert lissom("fit", "d.csv", "y ~ s(x)", "--check", "--json").json["check"]["advice"] == model.check(0).advice
    assert f"{ls.cross_validate('y ~ s(x)', 'd.csv', n_folds=4, seed=0).cv_score:.5g}" in out


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("", {}),
        ("--folds 3 --seed 7 --repeats 2 --metric mae", {"n_folds": 3, "seed": 7, "repeats": 2, "metric": "mae"}),
        ("--folds loo --refit coefficients", {"n_folds": "loo", "refit": "coefficients"}),
        ("--folds g --weights w --method ML", {"folds": "g", "weights": "w", "method": "ML"}),
        ("--folds 3 --groups g --refit smoothing", {"n_folds": 3, "groups": "g", "refit": "smoothing"}),
        ("--folds forward --n-folds 3 --order t --gap 5", {"folds": "forward", "n_folds": 3, "order": "t", "gap": 5}),
    ],
)
def test_cv(lissom, frame, words, options):
    expected = ls.cross_validate("y ~ s(x)", frame, **{"seed": 0} | options)
    result = lissom("cv", "d.csv", "y ~ s(x)", *words.split(), "--json").json
    assert (result["cv_score"], result["cv_se"]) == pytest.approx((expected.cv_score, expected.cv_se))


def test_cv_ranks_several_formulas(lissom, frame):
    formulas = ["y ~ x", "y ~ s(x)" + " + z" * 30]
    expected = ls.compare({formula: formula for formula in formulas}, frame, seed=0)
    result = lissom("cv", "d.csv", *formulas, "--json").json
    assert (result["best"], result["metric"]) == (formulas[1], "deviance")
    assert [row["difference"] for row in result["models"]] == pytest.approx(list(expected["difference"]))
    first = lissom("cv", "d.csv", *formulas).out.splitlines()[2]
    assert first.startswith(formulas[1])  # never wrapped in a pipe
    assert f"{expected['cv_score'][0]:.5g}" in first


@pytest.mark.parametrize(
    ("words", "x", "options"),
    [
        ("", ["x"], {}),
        ("--bandwidth 0.2 --kernel gaussian --degree 2", ["x"], {"bandwidth": 0.2, "kernel": "gaussian", "degree": 2}),
        ("--span cv", ["x"], {"span": "cv"}),
        ("--x z --span 0.5 --robust", ["x", "z"], {"span": 0.5, "robust": True}),
        ("--bandwidth plugin", ["x"], {"bandwidth": "plugin"}),
        ("--x z --bandwidth 0.3,2 --degree cv", ["x", "z"], {"bandwidth": [0.3, 2], "degree": "cv"}),
    ],
)
def test_smooth(lissom, frame, words, x, options):
    expected = ls.LocalPolynomial(**options).fit(frame[x], frame["y"], frame["w"])
    result = lissom("smooth", "d.csv", "--x", "x", "--y", "y", "--weights", "w", *words.split(), "--json").json
    names = ["bandwidth", "span", "cv_score", "edf"]
    for name in names:
        assert result[name] == pytest.approx(getattr(expected, name))


def test_json_has_null_for_what_is_not_finite(lissom):
    assert lissom("smooth", "d.csv", "-x", "x", "-y", "y", "--bandwidth", 1e-4, "--json").json["cv_score"] is None


def test_progress_and_warnings_stay_off_standard_output(lissom):
    run = lissom("cv", "air.csv", "Ozone ~ s(Wind)", "--json", "--progress")
    assert run.json["n_obs"] == 116
    assert [line for line in run.err.splitlines() if line.strip()] == [
        "Warning: Dropped 37 of 153 rows for missing values (Ozone: 37)."
    ]


@pytest.mark.parametrize(("flags", "is_shown"), [(["--progress"], True), (["--no-progress"], False), ([], False)])
def test_smooth_shows_a_bar(lissom, monkeypatch, flags, is_shown):
    monkeypatch.setenv("FORCE_COLOR", "1")  # so that Rich draws, though nothing here is a terminal
    monkeypatch.setenv("TERM", "xterm")
    run = lissom("smooth", "d.csv", "--x", "x", "--y", "y", "--json", *flags)
    assert (run.json["n_obs"], "Smoothing" in run.err) == (120, is_shown)


def test_a_bar_appears_during_a_step_that_is_long(monkeypatch):
    started = threading.Event()
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(progress, "_start_bar", started.set)
    monkeypatch.setattr("sys.stderr", SimpleNamespace(isatty=lambda: True))
    with progress.waiting("Smoothing"):
        assert started.wait(30)


def test_smooth_refuses_a_column_given_twice(lissom):
    assert "'x' is given twice" in lissom("smooth", "d.csv", "--x", "x", "--x", "x", "--y", "y").error
