import copy
import json
import os
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from storage.examples import GAMS, KEPT, NAMES, answers, fitted, label, table

import lissom as ls

pytestmark = pytest.mark.filterwarnings("ignore::lissom.DataWarning")


def assert_answers(model, expected, rtol):
    found = answers(model)
    for key, values in expected.items():
        np.testing.assert_allclose(found[key], values, rtol=rtol, atol=rtol, err_msg=key)


def reloaded(model, folder):
    model.save(folder / "model.lissom")
    return ls.load(folder / "model.lissom")


@pytest.mark.parametrize("name", NAMES)
def test_a_loaded_model_is_the_saved_one(name, tmp_path):
    model = fitted(name)
    loaded = reloaded(model, tmp_path)
    for clone in loaded, copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded)):
        assert_answers(clone, answers(model), 1e-11)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model.lissom").read_bytes()
    if name in GAMS:
        assert str(loaded.summary()) == str(model.summary())
        sizes = np.sqrt(model.covariance.diagonal())  # it is inverted anew, so small correlations differ by rounding
        assert (np.abs(loaded.covariance - model.covariance) <= 1e-11 * np.outer(sizes, sizes)).all()
        assert (loaded.family, loaded._fit.options) == (model.family, model._fit.options)


@pytest.mark.parametrize("path", KEPT, ids=label)
def test_kept_files_give_their_answers_and_can_be_saved_again(path, tmp_path):
    model, expected = ls.load(path), json.loads(path.with_suffix(".json").read_text())
    assert_answers(model, expected, 1e-8)
    assert_answers(reloaded(model, tmp_path), expected, 1e-8)


@pytest.mark.parametrize(("written", "read"), [(1, 10**6), (10**6, 1)])
def test_a_file_does_not_depend_on_how_the_solver_holds_the_levels(written, read, tmp_path, monkeypatch):
    monkeypatch.setattr("lissom.design.layout._FEWEST_GROUPED_COLUMNS", written)
    (model := fitted("grouped")).save(tmp_path / "model")
    monkeypatch.setattr("lissom.design.layout._FEWEST_GROUPED_COLUMNS", read)
    loaded = ls.load(tmp_path / "model")
    assert bool(loaded._fit.design.layout.grouped) != bool(model._fit.design.layout.grouped)
    assert_answers(loaded, answers(model), 1e-8)


def test_a_loaded_model_refits_as_the_first_did(tmp_path):
    data, model = table(), fitted("bases")
    assert reloaded(model, tmp_path).fit(data, **GAMS["bases"][2]).edf == pytest.approx(model.edf)
    local = reloaded(fitted("local_chosen"), tmp_path).fit(data["x"], data["y"])
    assert local.bandwidth == ls.LocalPolynomial().fit(data["x"], data["y"]).bandwidth


@pytest.mark.parametrize(("weights", "kept"), [("share", "share"), (table()["share"], None)])
def test_weights_are_kept_by_name_only(weights, kept, tmp_path):
    model = ls.GAM("y ~ x").fit(table(), weights=weights)
    assert reloaded(model, tmp_path).state.weights == kept


@pytest.mark.parametrize(
    ("formula", "family", "rows"),
    [
        ("y ~ 1", None, 120),
        ("y ~ x", None, 2),
        ("y ~ 0 + s(x) + s(I(t > 200), bs='re') + s(I(0 * x))", None, 120),
        ("y ~ I(t > 200) + s(x, by=g) + x:g + s(z, bs='ps', m=c(0, 1))", "scaled_t", 120),
        ("count ~ te(x, z, u, k=3) + te(t, month, u, d=c(2, 1), k=c(5, 3), fx=c(TRUE, FALSE))", "quasi_poisson", 120),
        ("cbind(count, month) ~ 0 + s(site, g, month > 6, bs='re')", "binomial", 120),
        ("y ~ s(x, z, g, bs='fs', k=7) + s(site, bs='re', by=g) + s(g, bs='re', sp=0)", None, 120),
    ],
)
@pytest.mark.filterwarnings("ignore::lissom.ConvergenceWarning")
def test_unusual_models_round_trip(formula, family, rows, tmp_path):
    data = {name: values[:rows] for name, values in table().items()}
    model = ls.GAM(formula, family).fit(data, method="REML")
    np.testing.assert_allclose(reloaded(model, tmp_path).interval(data)["upper"], model.interval(data)["upper"])


def test_ten_thousand_levels_stay_small_and_hold_no_rows(tmp_path):
    rng = np.random.default_rng(0)
    g, x = np.arange(30_011) % 10_000, rng.uniform(size=30_011)
    data = pd.DataFrame({"g": g, "x": x, "y": rng.normal(size=10_000)[g] + x + rng.normal(size=30_011)})
    model = ls.GAM("y ~ s(x, bs='cr', k=5) + s(factor(g), bs='re')").fit(data, method="REML")
    new = pd.DataFrame({"g": [5, 9_999, -1], "x": 0.5})
    pd.testing.assert_frame_equal(reloaded(model, tmp_path).interval(new), model.interval(new), rtol=1e-12)
    assert (tmp_path / "model.lissom").stat().st_size < 1_500_000
    with np.load(tmp_path / "model.lissom") as arrays:
        assert all(30_011 not in arrays[name].shape for name in arrays if name != "model.json")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ls.InputError, match="No space left"):
        fitted("factor_response").save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model", "old")]


def test_saving_keeps_links_and_permissions(tmp_path):
    (path := tmp_path / "model").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    fitted("factor_response").save(link)
    assert link.is_symlink()
    assert zipfile.is_zipfile(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_bad_paths_and_unfitted_models_are_named(tmp_path):
    model = fitted("factor_response")
    for path, message in (tmp_path, "folder"), (tmp_path / "absent" / "m", "No such file"), (3, "give text"):
        with pytest.raises(ls.InputError, match=message):
            model.save(path)
    with pytest.raises(ls.InputError, match="no model file"):
        ls.load(tmp_path / "absent")
    for unfitted in ls.GAM("y ~ x"), ls.LocalPolynomial():
        with pytest.raises(ls.InputError, match="not been fitted"):
            unfitted.save(tmp_path / "m")
