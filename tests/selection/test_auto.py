import warnings

import numpy as np
import pandas as pd
import pytest

import lissom as ls
from lissom.selection import sample
from lissom.sklearn import GAMRegressor


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(-1, 1, (n, 4)), columns=["a", "b", "c", "idle"])
    data = data.assign(g=rng.choice(list("pqr"), n), **{"long tail": rng.lognormal(3, 2, n)})
    truth = np.cos(3 * data["a"]) + 2 * data["b"] * data["c"] + (data["g"] == "q") * data["a"]
    truth += np.log(data["long tail"]) / 3
    return data.assign(y=truth + rng.normal(0, 0.2, n)), truth


def rmse(model, data, truth):
    return np.sqrt(np.mean((model.predict(data) - truth) ** 2))


def test_it_finds_the_terms_and_keeps_its_record(tmp_path):
    data, (new, truth) = table(800)[0], table(500, 1)
    model = ls.auto(data.assign(row_id=range(800), name=list(map(str, range(800))), twin=data["a"], one=1), "y")
    assert {"ti(b,c)", "s(a,g)"} <= set(model.terms)
    assert "log(pmax(`long tail`" in model.formula
    assert rmse(model, new, truth) < 0.1
    assert np.isfinite(model.predict(new.assign(**{"long tail": -1.0}, b=np.nan))).all()
    steps = model.selection
    assert [change.split(":")[0] for change in steps["change"][:4]] == ["row_id", "name", "twin", "one"]
    assert (steps.query("action == 'add' and kept")["gain"] > 0).all()
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(ls.load(tmp_path / "model").selection, steps)
    again = ls.GAM(model.formula, model.family).fit(data, **model.fit_options)
    np.testing.assert_allclose(again.predict(new), model.predict(new))
    assert again.selection is None


def test_its_loss_is_that_of_leaving_each_row_out():
    data = table(100)[0]
    model = ls.auto(data, "y", interactions=0)
    score = ls.cross_validate(model, data, n_folds="loo", refit="coefficients").cv_score
    assert model.selection.query("kept")["loss"].iloc[-1] == pytest.approx(score, rel=1e-4)
    assert not any("," in label.replace(", ", "") for label in model.terms)


def test_only_the_listed_pairs_interact_and_shapes_hold():
    data = table(400)[0]
    model = ls.auto(
        data.assign(y=data["y"] + 2 * data["b"]), "y", interactions=[("c", "b")], shapes={"b": "increasing"}
    )
    assert "te(b,c)" in model.terms
    assert "s(a,g)" not in model.terms
    assert np.diff([model.predict(data.assign(b=b)) for b in np.linspace(-2, 2, 20)], axis=0).min() > -1e-9


def test_many_rows_are_searched_on_a_seeded_sample(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 200)
    data = table(1000)[0]
    first, same, other = (ls.auto(data, "y", seed=seed, interactions=0) for seed in (1, 1, 2))
    assert first.n_obs == 1000
    assert first.selection.equals(same.selection)
    assert not first.selection.equals(other.selection)


def test_dates_give_weekdays_and_seasons():
    days = pd.Series(pd.date_range("2020-01-01", periods=1100))
    truth = (days.dt.day_of_week == 5) + np.sin(days.dt.day_of_year / 365 * 2 * np.pi)
    data = pd.DataFrame({"day": days, "y": truth + np.random.default_rng(0).normal(0, 0.2, 1100)})
    assert rmse(ls.auto(data[:900], "y", order="day"), data[900:], truth[900:]) < 0.15


def test_groups_keep_it_from_learning_each_group_by_heart():
    def grouped(seed):
        rng, site = np.random.default_rng(seed), np.repeat(np.arange(30), 20)
        data = pd.DataFrame(rng.normal(size=(30, 4))[site]).add_prefix("z").assign(x=rng.normal(size=600), site=site)
        return data.assign(y=data["x"] + rng.normal(size=30)[site] + rng.normal(0, 0.3, 600))

    data, new = grouped(0), grouped(1)
    careful, careless = ls.auto(data, "y", groups="site"), ls.auto(data, "y", exclude="site")
    assert rmse(careful, new, new["x"]) < 0.7 * rmse(careless, new, new["x"])


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=260)
    data = pd.DataFrame(truth[:, None] + rng.normal(0, 2, (260, 120))).add_prefix("x").assign(y=truth)
    assert rmse(ls.auto(data[:60], "y"), data[60:], truth[60:]) < 0.35


def test_classes_along_one_scale_are_ordered_and_scored_under_their_own_labels():
    data = table(300)[0][["a", "b", "c", "idle"]]
    score = 3 * data["a"] + 2 * data["b"] + np.random.default_rng(1).logistic(size=300)
    data = data.assign(y=np.array(["cold", "mild", "warm", "hot"])[np.digitize(score, [-2, 0, 2])])
    assert ls.auto(data, "y").classes.tolist() == ["cold", "mild", "warm", "hot"]
    ranking = ls.compare({"auto": ls.Auto("y"), "none": ls.GAM("y ~ 1", "multinomial")}, data, n_folds=2, seed=0)
    assert ranking["model"][0] == "auto"
    assert ranking["cv_score"][0] < 0.8 * ranking["cv_score"][1]


def test_each_fold_makes_the_whole_choice():
    data, fold = table(200)[0].assign(w=np.linspace(1, 2, 200)), np.arange(200) % 2
    result = ls.cross_validate(ls.Auto("y", weights="w"), data, folds=fold, metric="crps")
    expected = ls.auto(data[fold == 0], "y", weights="w").predict(data[fold == 1])
    np.testing.assert_allclose(result.predictions[fold == 1], expected, atol=1e-6)


def test_the_estimator_without_a_formula_is_the_same_search():
    data = table(200)[0]
    estimator, model = GAMRegressor().fit(data.drop(columns="y"), data["y"]), ls.auto(data, "y")
    assert estimator.formula_ == model.formula
    assert estimator.model_.state.steps[-1] == model.state.steps[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "Y"}, "Did you mean 'y'"),
        ({"exclude": ["d"]}, "exclude: Unknown column"),
        ({"shapes": {"g": "increasing"}}, "needs numbers"),
        ({"shapes": {"a": "rising"}}, "Unknown shape"),
        ({"interactions": "all"}, "interactions must be"),
        ({"family": "cox"}, "cannot choose"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ls.InputError, match=message):
        ls.auto(table(20)[0], **{"target": "y"} | options)


def test_a_curve_asks_for_no_more_knots_than_its_tamed_variable_has_values():
    rng = np.random.default_rng(0)
    x = np.append(rng.integers(14, size=2990), 100 * np.arange(1, 11))
    y = rng.normal(size=14)[x.clip(max=13)] + rng.normal(0, 0.1, len(x))
    with warnings.catch_warnings(action="error"):
        model = ls.auto({"x": x, "y": y}, "y")
    assert "pmin(x, 13)" in model.formula
    assert "k=14" in model.formula
