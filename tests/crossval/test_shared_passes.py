"""Non-Gaussian folds that share their passes give the answers of folds that are fitted one by one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom as ls
from lissom.crossval.refit import shared_passes
from lissom.engine import Exact


@pytest.fixture(scope="module")
def many(sample):
    return sample(50_000)


@pytest.fixture
def both_ways(monkeypatch):
    """The results with shared passes and without, and the passes over some fold's own rows that sharing left."""

    def run(formula, family, data, **options):
        options, own, expand = (
            {"n_folds": 4, "seed": 0, "refit": "smoothing", "family": family} | options,
            [],
            Exact.expand,
        )
        with monkeypatch.context() as patch:
            patch.setattr(Exact, "expand", lambda self, *a, **k: own.append(self.n_rows) or expand(self, *a, **k))
            shared = ls.cross_validate(formula, data, **options)
            n_own = sum(n_rows < len(data) for n_rows in own)
            patch.setattr(shared_passes, "_FEWEST_ROWS", np.inf)
            alone = ls.cross_validate(formula, data, **options)
        assert_allclose(shared.cv_scores, alone.cv_scores, rtol=1e-7)
        assert_allclose(shared.predictions, alone.predictions, rtol=1e-4, atol=1e-5)
        return n_own

    return run


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("count ~ s(x) + s(w) + g", "poisson", {}),
        ("answer ~ s(x) + z", ls.Binomial("probit"), {"weights": "w"}),
        ("amount ~ s(x) + z", ls.Gamma("log"), {"metric": "log_score"}),
        ("spread ~ s(x) + z", "negative_binomial", {}),
        (["y ~ s(x) + z", "~ g"], "gaussian_location_scale", {"folds": "blocked", "gap": 100}),
    ],
)
def test_no_fold_takes_a_pass_of_its_own(many, both_ways, formula, family, options):
    assert both_ways(formula, family, many, **options) == 0


def test_a_fold_that_separates_is_fitted_alone(many, both_ways):
    data = many.assign(rare=many.index < 4, count=np.where(many.index < 4, many.index == 0, many["count"]))
    with pytest.warns(ls.ConvergenceWarning, match="1 of 4 folds"):
        assert both_ways("count ~ x + rare", "poisson", data, folds=many.index % 4, metric="mse") > 0
