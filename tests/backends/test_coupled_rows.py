"""Cox and quantile models, whose rows depend on one another through sums, on sources that are not in memory."""

import numpy as np
import pytest

import lissom as ls

COX = "Surv(ceiling(5 * exp(y)), w > 0.8) ~ s(x, k=5) + z + strata(g)"


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    ("formula", "family"), [(COX, "cox"), ("y ~ s(x, k=5) + g", ls.Quantile(0.8))], ids=["cox", "q"]
)
def test_the_fit_is_that_in_memory(source_of, data, formula, family, assert_same_fit):
    parts = [data[:0], data[:1], data[1:700], data[700:]]
    lazy, eager = (ls.GAM(formula, family).fit(rows, weights="w") for rows in (source_of(parts), data))
    assert_same_fit(lazy, eager)
    assert lazy.deviance == pytest.approx(eager.deviance)
    np.testing.assert_allclose(lazy.interval(data)["se"], eager.interval(data)["se"], rtol=1e-5)
    if family == "cox":
        np.testing.assert_allclose(*(m.survival_interval(data, [5, 20]) for m in (lazy, eager)), atol=1e-6)
        np.testing.assert_allclose(lazy.residuals("schoenfeld"), eager.residuals("schoenfeld"), atol=1e-6)


def test_streamed_folds_of_a_cox_model_are_those_in_memory(streamed, data, write_parts):
    sources = write_parts([data[:700], data[700:]]), data
    lazy, eager = (ls.cross_validate(COX, rows, family="cox", folds="answer") for rows in sources)
    np.testing.assert_allclose(lazy.cv_scores, eager.cv_scores, rtol=1e-6)
