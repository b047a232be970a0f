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


@pytest.mark.filterwarnings("ignore::lissom.ConvergenceWarning")
def test_a_hurdle_model_predicts_a_level_of_zeros():
    g = np.repeat(["a", "b", "c"], 40)
    y = np.random.default_rng(0).poisson(2, 120) * (g != "b")
    model = ls.GAM(["y ~ g", "~ g"], "hurdle_poisson").fit({"g": g, "y": y})
    np.testing.assert_allclose(model.predict({"g": ["a", "b", "c"]}), y.reshape(3, -1).mean(axis=1), atol=1e-4)


def test_a_matrix_is_no_shape():
    with pytest.raises(ls.FormulaError, match="shape"):
        ls.GAM("y ~ s(x, shape=P)", objects={"P": np.eye(2)})
