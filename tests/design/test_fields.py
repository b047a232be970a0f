"""Markov random fields: the dense basis against its definition, and the sparse form against the dense one."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lissom as ls

FIELD = "s(region, bs='mrf', xt=list(nb=nb))"


def lattice(side, prefix="r"):
    cells = {(i, j): f"{prefix}{i:02}.{j:02}" for i in range(side) for j in range(side)}
    steps = ((0, 1), (1, 0), (0, -1), (-1, 0))
    return {name: [cells[i + a, j + b] for a, b in steps if (i + a, j + b) in cells] for (i, j), name in cells.items()}


def laplacian(nb):
    links = np.array([[other in nb[name] for other in nb] for name in nb], float)
    return np.diag(links.sum(axis=1)) - links


def rows_on(nb, n=500, unseen=()):
    rng, names = np.random.default_rng(0), np.array(list(nb))
    place = rng.choice([j for j, name in enumerate(names) if name not in unseen], n)
    x, eta = rng.normal(size=n), np.sin(place / 9)
    data = {"region": names[place], "x": x, "land": names[place].astype("U1"), "y": eta + x + rng.normal(0, 0.5, n)}
    return data | {"count": rng.poisson(np.exp(eta + 1)), "varying": eta * x + rng.normal(0, 0.5, n)}


NB = lattice(7)
ISLANDS = NB | lattice(2, "s") | {"t": []}


def test_a_field_is_penalised_least_squares_and_fills_regions_without_rows():
    data = rows_on(NB, unseen=["r03.03"])
    model = ls.GAM("y ~ s(region, bs='mrf', xt=list(nb=nb), sp=20)", objects={"nb": NB}).fit(data)
    matrix, penalty = 1.0 * (data["region"][:, None] == list(NB)), laplacian(NB)
    # mgcv divides a penalty by its 1-norm.
    expected = np.linalg.solve(matrix.T @ matrix + 20 * penalty / np.linalg.norm(penalty, 1), matrix.T @ data["y"])
    assert_allclose(model.predict({"region": list(NB)}), expected, atol=1e-9)


@pytest.mark.parametrize("k", [None, 12])
def test_neighbours_may_be_given_in_any_form(k):
    data, square = rows_on(NB), np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    forms = [
        ("nb", dict(reversed(NB.items()))),
        ("nb", {name: [other for other in others if other > name] for name, others in NB.items()}),
        ("penalty", laplacian(NB)),
        ("penalty", pd.DataFrame(laplacian(NB), columns=list(NB)).iloc[::-1, ::-1]),
    ]

    def fitted(key, value):
        return ls.GAM(f"y ~ s(region, bs='mrf', k={k or -1}, xt=list({key}=a))", objects={"a": value}).fit(data)

    for form in forms:
        assert_allclose(fitted(*form).fitted_values, fitted("nb", NB).fitted_values, atol=1e-6)
    polys = {name: square + divmod(j, 7) for j, name in enumerate(NB)}
    touching = {a: [b for b in NB if np.abs(polys[a] - polys[b]).max() == 1] for a in NB}
    assert_allclose(fitted("polys", polys).fitted_values, fitted("nb", touching).fitted_values, atol=1e-6)
    model = fitted("polys", polys)
    assert_allclose(model.plot().axes[0].collections[0].get_array(), model.effect("s(region)")["fit"])


def test_few_functions_of_many_regions_are_the_smoothest(monkeypatch):
    data, models = rows_on(nb := lattice(24), n=3000), []
    for ratio in 10, 1000:
        monkeypatch.setattr("lissom.bases.markov._REGIONS_PER_FUNCTION", ratio)
        models.append(ls.GAM("y ~ s(region, bs='mrf', k=20, xt=list(nb=nb))", objects={"nb": nb}).fit(data))
    assert_allclose(*(model.fitted_values for model in models), atol=1e-7)


@pytest.fixture
def both_forms(monkeypatch):
    def fit(formula, nb, data, family=None, **options):
        for fewest in 10**9, 10:
            monkeypatch.setattr("lissom.design.fields._FEWEST_REGIONS", fewest)
            monkeypatch.setattr("lissom.design.layout._FEWEST_GROUPED_COLUMNS", 10)
            yield ls.GAM(formula, family, objects={"nb": nb}).fit(data, **options)

    return fit


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        (f"y ~ s(x) + {FIELD}", None, {}),
        (f"y ~ x + {FIELD}", None, {"method": "GCV"}),
        (f"count ~ {FIELD} + (1 | region)", "poisson", {}),
        ("y ~ x + s(region, bs='mrf', xt=list(nb=nb), sp=30)", None, {}),
    ],
    ids=str,
)
def test_the_sparse_form_is_the_dense_one(formula, family, options, both_forms, tmp_path):
    dense, sparse = both_forms(formula, NB, data := rows_on(NB, unseen=["r00.00"]), family, **options)
    sparse.save(tmp_path / "model")
    assert sparse._fit.design.fields
    for model in sparse, ls.load(tmp_path / "model"):
        for name in "fit", "se":
            assert_allclose(model.effect("s(region)")[name], dense.effect("s(region)")[name], atol=1e-5)
            assert_allclose(model.interval(data)[name], dense.interval(data)[name], rtol=1e-4, atol=1e-5)
        ours, theirs = model.summary(), dense.summary()
        assert_allclose(ours.parametric["se"], theirs.parametric["se"], rtol=1e-4)
        assert_allclose(ours.parametric["estimate"], theirs.parametric["estimate"], rtol=1e-4)
        assert_allclose(ours.smooth["statistic"][0], theirs.smooth["statistic"][0], rtol=1e-3)
        assert_allclose([ours.criterion, ours.edf, ours.aic], [theirs.criterion, theirs.edf, theirs.aic], atol=1e-2)
    bands = (model.effect("s(region)", kind="simultaneous", seed=0)["upper"] for model in (sparse, dense))
    assert_allclose(*bands, atol=0.02)


@pytest.mark.parametrize(
    "formula",
    [f"y ~ x + {FIELD}", f"y ~ land + {FIELD}", "varying ~ x + s(region, by=x, bs='mrf', xt=list(nb=nb))"],
)
def test_islands_and_terms_that_share_their_constants(formula, both_forms):
    dense, sparse = both_forms(formula, ISLANDS, data := rows_on(ISLANDS))
    for name in "fit", "se":
        assert_allclose(sparse.interval(data)[name], dense.interval(data)[name], atol=1e-5)


def test_an_island_without_rows_has_no_prediction(both_forms):
    for model in both_forms(f"y ~ {FIELD}", ISLANDS, rows_on(ISLANDS, unseen=["t"])):
        with pytest.warns(ls.LissomWarning, match="region"):
            assert np.isnan(model.predict({"region": ["t", "r00.00"]})).tolist() == [True, False]


def test_missing_and_unknown_regions(both_forms):
    data = rows_on(NB, unseen=["r03.03"])
    data["region"] = np.where(np.arange(500) < 20, None, data["region"])
    for model in both_forms(f"y ~ {FIELD}", NB, data, missing="indicator"):
        absent, unseen, unknown = model.predict({"region": [None, "r03.03", "elsewhere"]}, unknown="average")
        assert absent == pytest.approx(data["y"][:20].mean())
        assert unseen == pytest.approx(model.predict({"region": NB["r03.03"]}).mean())
        assert unknown == pytest.approx(data["y"].mean())


@pytest.mark.parametrize("refit", ["all", "smoothing", "coefficients"])
def test_a_region_that_is_held_out_is_predicted_from_its_neighbours(refit, both_forms):
    data, formula = rows_on(NB), "y ~ s(region, bs='mrf', xt=list(nb=nb), sp=5)"
    for model in both_forms(formula, NB, data):
        held_out = ls.cross_validate(model, data, folds=(own := data["region"] == "r03.03") * 1, refit=refit)
        again = ls.GAM(formula, objects={"nb": NB}).fit({name: values[~own] for name, values in data.items()})
        assert_allclose(held_out.predictions[own], again.predict({"region": ["r03.03"]})[0], atol=1e-8)


@pytest.mark.parametrize("refit", ["all", "smoothing", "coefficients"])
def test_holding_out_a_whole_island_warns_and_leaves_the_other_folds_right(refit, both_forms):
    data, formula, scores = rows_on(ISLANDS), "y ~ s(region, bs='mrf', xt=list(nb=nb), sp=5)", []
    folds = np.where(data["region"] == "t", 0, np.arange(500) % 2)
    for model in both_forms(formula, ISLANDS, data):
        with pytest.warns(ls.LissomWarning, match="9 held-out rows"):
            scores.append(ls.cross_validate(model, data, folds=folds, refit=refit).predictions[data["region"] != "t"])
    assert_allclose(*scores, atol=1e-8)


def test_a_stream_gives_the_fit_in_memory(both_forms, monkeypatch, tmp_path):
    data, formula = pd.DataFrame(rows_on(NB)).sort_values("region"), f"y ~ {FIELD} + (x | count) + (1 | land:count)"
    data.to_parquet(tmp_path / "rows.parquet")
    _, in_memory = both_forms(formula, NB, data)
    monkeypatch.setattr("lissom.backends.sources.MOST_VALUES_IN_MEMORY", 0)
    monkeypatch.setattr("lissom.backends.stream.BATCH_ROWS", 120)
    streamed = ls.GAM(formula, objects={"nb": NB}).fit(tmp_path / "rows.parquet")
    assert_allclose(streamed.interval(data)["upper"], in_memory.interval(data)["upper"], atol=1e-5)


@pytest.mark.parametrize("terms", [FIELD, FIELD.replace("bs=", "k=9, bs="), "(x + land | region)"])
def test_sql_gives_the_predictions(terms, both_forms):
    data, database = pd.DataFrame(rows_on(ISLANDS)), sqlite3.connect(":memory:")
    data.to_sql("new", database)
    for model in both_forms(f"y ~ x + {terms}", ISLANDS, data):
        assert_allclose(pd.read_sql(model.to_sql("new"), database)["prediction"], model.predict(data), atol=1e-9)
    database.close()


@pytest.mark.parametrize(
    ("xt", "value", "message"),
    [
        ("nb", {name: NB[name] for name in list(NB)[1:]}, "none of its keys"),
        ("nb", lattice(6), "in the data but not in xt"),
        ("nb", [[1], [0]], "must be dicts"),
        ("penalty", np.eye(3), "49 by 49"),
        ("penalty", -laplacian(NB), "semi-definite"),
        ("penalty", np.triu(laplacian(NB)), "symmetric"),
        ("polys", dict.fromkeys(NB, (1, 2)), "corners"),
    ],
)
def test_a_faulty_map_is_refused(xt, value, message):
    with pytest.raises(ls.InputError, match=message):
        ls.GAM(f"y ~ s(region, bs='mrf', xt=list({xt}=a))", objects={"a": value}).fit(rows_on(NB))
