"""Names in a formula that stand for values, and `xt`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lissom as ls
from lissom.cli import main
from lissom.formula import parse_formula
from lissom.sklearn import GAMRegressor

rng = np.random.default_rng(0)
DATA = pd.DataFrame({"x": rng.uniform(size=200), "z": rng.normal(size=200)})
DATA["y"] = np.sin(6 * DATA["x"]) + rng.normal(0, 0.3, 200)
NAMED = "y ~ s(x, k=k, xt=extra) + I(z > edge)"
WRITTEN = "y ~ s(x, k=6, xt=list(max.knots=20)) + I(z > -0.5)"
OBJECTS = {"k": np.int64(6), "extra": {"max.knots": 20}, "edge": -0.5}


def test_objects_stand_for_what_could_have_been_written(tmp_path):
    model, expected = ls.GAM(NAMED, objects=OBJECTS | {"unused": print}).fit(DATA), ls.GAM(WRITTEN).fit(DATA)
    model.save(tmp_path / "model")
    estimator = GAMRegressor(NAMED, objects=OBJECTS).fit(DATA[["x", "z"]], DATA["y"])
    for fits in (
        model.fitted_values,
        ls.load(tmp_path / "model").fit(DATA).fitted_values,
        estimator.model_.fitted_values,
    ):
        np.testing.assert_allclose(fits, expected.fitted_values)
    score = ls.cross_validate(NAMED, DATA, objects=OBJECTS, seed=0).cv_score
    assert score == pytest.approx(ls.cross_validate(WRITTEN, DATA, seed=0).cv_score)


def test_the_command_reads_objects_from_a_file(tmp_path):
    DATA.to_csv(data := tmp_path / "data.csv", index=False)
    (objects := tmp_path / "objects.json").write_text(json.dumps(OBJECTS, default=int))
    main(["fit", str(data), NAMED, "--objects", str(objects), "--save", str(tmp_path / "model")])
    assert ls.load(tmp_path / "model").deviance == pytest.approx(ls.GAM(WRITTEN).fit(DATA).deviance)


def test_each_margin_may_have_its_own_xt():
    objects = {"shore": [pd.DataFrame({"x": [0, 1], "z": [2.5, 3]})]}
    (smooth,) = parse_formula("~ te(x, z, xt=list(list(bnd=shore, nmax=50), NULL))", objects).smooths
    assert [margin.xt for margin in smooth.margins] == [{"bnd": [{"x": [0, 1], "z": [2.5, 3]}], "nmax": 50}, {}]


def test_matrices_survive_a_model_file(tmp_path):
    matrices = {"dense": np.eye(2), "sparse": sparse.eye_array(3, k=1)}
    ls.GAM("y ~ s(x, xt=list(seed=m))", objects={"m": matrices}).fit(DATA).save(tmp_path / "model")
    read = ls.load(tmp_path / "model")._model.objects["m"]
    np.testing.assert_array_equal(read["dense"], np.eye(2))
    np.testing.assert_array_equal(read["sparse"].toarray(), np.eye(3, k=1))


@pytest.mark.parametrize(
    ("formula", "objects", "message"),
    [
        ("y ~ s(x, xt=list(max.knots=n))", None, "objects={'n'"),
        ("y ~ s(x, xt=list(maxknots=9))", None, "Did you mean 'max.knots'"),
        ("y ~ s(x, bs='cr', xt=list(a=1))", None, "takes no xt"),
        ("y ~ s(x, xt=3)", None, "list with names"),
        ("y ~ I(x + a)", {"a": {}}, "only be used in xt"),
        ("y ~ s(x, xt=a)", {"a": print}, "holds a builtin"),
        ("y ~ s(x)", [], "must map names"),
    ],
)
def test_mistakes_are_named(formula, objects, message):
    with pytest.raises(ls.LissomError, match=message):
        ls.GAM(formula, objects=objects)
