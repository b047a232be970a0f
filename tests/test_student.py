import numpy as np
import pytest
from scipy import stats

from lissom.student import t_quantiles


@pytest.mark.parametrize("least", [0.5, 1, 30])
@pytest.mark.parametrize("tail", [0.49, 0.025, 1e-7])
def test_many_quantiles_are_scipys(least, tail):
    df = np.append(np.geomspace(least, 1e7, 3000), np.inf)
    np.testing.assert_allclose(
        t_quantiles(df, tail), stats.t.isf(tail, df), rtol=1e-10
    )  # SciPy 1.15's own err by 4e-11
