"""The commands that read a saved model give what the library gives."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest

import lissom as ls
from lissom.cli import main


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("saved")
    rows = pd.DataFrame({"id": np.arange(300), "age": rng.integers(18, 80, 300), "zone": rng.choice(["=a", "b"], 300)})
    rows["claims"] = rng.poisson(np.exp(np.sin(rows.age / 10)))
    rows.to_csv(folder / "rows.csv", index=False)
    (model := ls.GAM("claims ~ s(age) + zone", "poisson").fit(rows)).save(folder / "model.lissom")
    return model, rows, str(folder / "model.lissom"), str(folder / "rows.csv")


def test_show(saved, capsys):
    model, _, path, _ = saved
    assert main(["show", path, "--exponentiate"]) == 0
    assert str(model.summary(exponentiate=True)) in capsys.readouterr().out
    assert main(["show", path, "--json"]) == 0
    terms = pd.DataFrame(json.loads(capsys.readouterr().out)["terms"])
    pd.testing.assert_frame_equal(terms, model.importance().merge(model.anova()), check_dtype=False)


def test_explain(saved, tmp_path):
    model, rows, path, file = saved
    assert main(["explain", path, file, "--keep", "id", "-o", str(tmp_path / "out.parquet")]) == 0
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert written["id"].astype(int).tolist() == rows["id"].tolist()
    np.testing.assert_allclose(written[["baseline", "term_zone", "term_s(age)"]], model.explain(rows))


def test_rating_keeps_levels_as_text(saved, tmp_path):
    model, _, path, file = saved
    assert main(["rating", path, file, "--bands", "age=30,50", "-o", str(tmp_path / "out.csv")]) == 0
    written, expected = pd.read_csv(tmp_path / "out.csv"), model.rating_table({"age": [30, 50]}, base=True)
    assert written["level"][1:].tolist() == ["'=a", "b", "< 30", "[30, 50)", ">= 50"]
    np.testing.assert_allclose(written.iloc[:, 2:], expected.iloc[:, 2:])


def test_sql(saved, capsys):
    model, rows, path, _ = saved
    assert main(["sql", path, "policies"]) == 0
    rows.to_sql("policies", connection := sqlite3.connect(":memory:"))
    np.testing.assert_allclose(np.ravel(connection.execute(capsys.readouterr().out).fetchall()), model.fitted_values)
    connection.close()


def test_another_kind_of_model_is_refused(saved, tmp_path, capsys):
    ls.LocalPolynomial(bandwidth=9).fit(saved[1].age, saved[1].claims).save(tmp_path / "local")
    assert main(["sql", str(tmp_path / "local"), "policies"]) == 2
    assert "needs an additive model" in capsys.readouterr().err
