"""Missing values and functions that learn, on sources that come in parts."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import lissom as ls

pytestmark = pytest.mark.filterwarnings("error::lissom.LissomWarning")

FORMULA = "y ~ s(x) + ns(z, df=3) + cut(x, 2) + s(scale(z), g, bs='fs', k=4)"


@pytest.fixture(scope="module")
def holed():
    """Sorted so that some parts have no x at all."""
    rng = np.random.default_rng(0)
    (x, z), g = rng.uniform(size=(2, 2400)), rng.choice(["a", "b", None], 2400)
    rows = pd.DataFrame({"x": x, "z": z, "g": g, "y": np.sin(5 * x) + z + rng.normal(0, 0.3, 2400)})
    return rows.assign(x=rows["x"].mask(rows.index < 900))


def test_a_stream_keeps_every_row(streamed, holed, tmp_path):
    holed.to_parquet(path := tmp_path / "rows.parquet")
    fits = [ls.GAM(FORMULA).fit(rows, missing="indicator") for rows in (path, holed)]
    np.testing.assert_allclose(fits[0].predict(holed), fits[1].fitted_values, atol=1e-6)
    assert ls.cross_validate("y ~ s(x) + g", path, missing="indicator", n_folds=2, seed=0).n_obs == len(holed)


def test_a_cluster_keeps_every_row(client, holed):
    fits = [ls.GAM(FORMULA).fit(rows, missing="indicator") for rows in (dd.from_pandas(holed, npartitions=3), holed)]
    np.testing.assert_allclose(fits[0].predict(holed), fits[1].fitted_values, atol=1e-6)
