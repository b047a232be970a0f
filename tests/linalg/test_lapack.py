import numpy as np
import pytest
from scipy.linalg import lapack

import lissom as ls
from lissom.linalg.factors import checked


def test_a_failure_of_lapack_is_an_error():
    assert checked(lapack.dgesv, 2 * np.eye(2), np.ones(2))[2].tolist() == [0.5, 0.5]
    with pytest.raises(ls.FitError, match="could not be factorised"):
        checked(lapack.dgesv, np.ones((2, 2)), np.ones(2))


@pytest.mark.parametrize("routine", ["dgesv", "dgesvd"])
def test_no_basis_is_made_from_a_failed_factorisation(routine, monkeypatch):
    real = getattr(lapack, routine)
    monkeypatch.setattr(lapack, routine, lambda *arguments, **options: (*real(*arguments, **options)[:-1], 1))
    with pytest.raises(ls.FitError, match="could not be factorised"):
        ls.GAM("y ~ s(x, bs='cr')").fit({"x": np.arange(30), "y": np.arange(30) % 7})
