"""Where two features meet. `benchmarks/combinations.py` runs many more seeds."""

import numpy as np
import pytest
from crossings import is_fault, outcomes, random_case

import lissom as ls

pytestmark = pytest.mark.filterwarnings("ignore::lissom.DataWarning")

# Separation in a rating table; ridge() beside te(); concurvity of columns that cancel; a matrix in an unused predictor.
ONCE_FAULTY = [2, 112, 120, 312, 173]


@pytest.mark.parametrize("seed", [0, 3, 8, *ONCE_FAULTY])
def test_every_question_is_answered_or_refused(seed, tmp_path):
    found = dict(outcomes(seed, tmp_path))
    assert "summary" in found
    assert not {name: outcome for name, outcome in found.items() if is_fault(outcome)}


def test_a_fit_returns_from_a_step_far_into_a_straight_tail():
    """The second step takes a rare level's log hazard to -24, where the next one is 1e10 long."""
    case = random_case(324)
    model = case.fitted(case.data)
    assert model.converged
    assert model.coefficients[model.coefficient_names.index("grare")] == pytest.approx(2.26, abs=0.1)


@pytest.mark.parametrize("basis", ["tp", "cr", "cc"])
def test_a_value_that_swallows_the_knots_is_named(basis):
    x = np.linspace(0, 1, 100)
    with pytest.raises(ls.InputError, match=r"s\(x\): beside its value -3.4e\+38"):
        ls.GAM(f"y ~ s(x, bs='{basis}')").fit({"x": np.r_[-3.4e38, x[1:]], "y": np.sin(6 * x)})


def test_a_spread_that_collapses_is_reported():
    rng = np.random.default_rng(0)
    x = np.r_[-3, rng.uniform(0.1, 0.4, 50)]
    data = {"x": x, "y": x * rng.normal(size=51)}
    with pytest.warns(ls.ConvergenceWarning, match="shrunk to nothing"):
        ls.GAM(["y ~ ns(x, 3)", "~ s(x, k=5)"], "gaulss").fit(data)


def test_a_likelihood_without_a_maximum_is_explained():
    x = np.linspace(0, 1, 60)
    with pytest.raises(ls.FitError, match="spread can shrink to zero"):
        ls.GAM("y ~ s(x, k=5)", "gev").fit({"x": x, "y": x})
