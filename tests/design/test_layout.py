"""Which factors are kept sparse."""

import numpy as np
import pytest

import lissom as ls
from lissom.design.layout import _is_quicker_sparse


@pytest.mark.parametrize(
    ("terms", "n_levels", "is_sparse"),
    [
        ("(1 | g)", 120, False),
        ("(1 | g)", 250, True),
        ("(1 | g) + s(x, bs='cr', k=80)", 250, False),
        ("(1 | g) + (1 | h)", 120, False),
        ("(1 | g) + (1 | h)", 250, True),
        ("s(x, g, bs='fs', k=5) + s(x, h, bs='fs', k=5)", 25, False),
    ],
)
def test_narrow_factors_stay_dense_and_give_the_same_fit(terms, n_levels, is_sparse, monkeypatch):
    rng = np.random.default_rng(0)
    (g, h), x = rng.integers(n_levels, size=(2, 1500)), rng.uniform(size=1500)
    y = np.sin(g + 4 * x) + np.sin(h + 3 * x) + rng.normal(size=1500)
    data = {"g": g.astype(str), "h": h.astype(str), "x": x, "y": y}
    sparse = ls.GAM(f"y ~ {terms}").fit(data)
    monkeypatch.setattr("lissom.design.layout._is_quicker_sparse", _is_quicker_sparse)
    chosen = ls.GAM(f"y ~ {terms}").fit(data)
    assert sparse._fit.design.layout.grouped
    assert bool(chosen._fit.design.layout.grouped) == is_sparse
    np.testing.assert_allclose(chosen.fitted_values, sparse.fitted_values, atol=1e-4)
