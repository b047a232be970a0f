"""AR(1) errors on rows that must first be regrouped."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom as ls


@pytest.mark.parametrize("correlation", [ls.AR1("t"), ls.AR1("t", "g", rho=0.6)])
def test_the_fit_and_its_residuals_are_those_in_memory(data, source_of, correlation):
    rng = np.random.default_rng(0)
    t = rng.choice(1700, len(data), replace=False)
    data = data.assign(t=t, y=data.y + np.convolve(rng.normal(size=1700), 0.6 ** np.arange(20))[t])
    sources = source_of([data[:1], data[:0], data[1:640], data[640:]]), data
    lazy, eager = (ls.GAM("y ~ s(x, k=5) + g").fit(each, weights="w", correlation=correlation) for each in sources)
    assert lazy.criterion == pytest.approx(eager.criterion, rel=1e-9)
    assert_allclose(lazy.interval(data), eager.interval(data), atol=1e-5)
    assert_allclose(lazy.residuals("whitened"), eager.residuals("whitened"), atol=1e-4)
    assert lazy.check().autocorrelation == pytest.approx(eager.check().autocorrelation, abs=0.01)


def test_on_a_full_grid_one_pass_serves_every_rho(streamed, data, write_parts):
    source = write_parts([data.assign(t=np.arange(len(data)))])
    given, estimated = (ls.GAM("y ~ x").fit(source, correlation=ls.AR1("t", rho=rho)) for rho in (0.5, None))
    assert given.passes == estimated.passes == 6
