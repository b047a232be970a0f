"""Responses that are not one number give the same fits on streams and Dask frames."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import sample

import lissom as ls

CASES = [
    ("kind ~ x", "multinomial", {}),
    ("grade ~ x", "ordinal", {}),
    ("Surv(low, high, type='interval2') ~ x", "weibull", {"method": "NCV", "neighbours": ("t", 2)}),
]


@pytest.fixture(scope="module")
def data():
    """Sorted, so that each part lacks some classes, and the last has no upper ends at all."""
    frame = pd.DataFrame(sample(300)).sort_values("amount", ignore_index=True)
    grade = np.digitize(frame.amount, [2, 3, 4])
    ends = {"low": np.floor(frame.amount).clip(0, 4), "high": np.ceil(frame.amount).where(frame.amount < 4)}
    return frame[["x", "t"]].assign(grade=grade, kind=np.array(["d", "b", "a", "c"])[grade], **ends)


@pytest.mark.parametrize("source_of", ["stream", "scheduler"], indirect=True)
@pytest.mark.parametrize(("formula", "family", "options"), CASES, ids=[case[1] for case in CASES])
def test_parts_give_the_fit_of_the_whole(formula, family, options, data, source_of):
    source = source_of([data[:60], data[60:280], data[280:]])
    whole, parted = (ls.GAM(formula, family).fit(rows, **options) for rows in (data, source))
    assert_allclose(parted.predict(data), whole.predict(data), rtol=1e-4)
    assert_allclose(np.asarray(whole.predict(source)), whole.predict(data))
    assert_allclose(np.asarray(whole.interval(source)["upper"]), whole.interval(data)["upper"])
