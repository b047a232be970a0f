"""The criteria's analytic derivatives, against finite differences."""

import numpy as np
import pytest
from simulated import sample

import lissom as ls
from lissom.blas import single_threaded_blas
from lissom.design import Specification
from lissom.engine.criteria.path import PenaltyPath
from lissom.engine.likelihood.modes import ModeFinder
from lissom.engine.likelihood.quadratic import Quadratic
from lissom.engine.search.objective import Objective
from lissom.engine.solve import solve
from lissom.fitting import Options, criterion_for, open_neighbours, open_rows, set_up

SMOOTHS = "s(x, k=6) + te(z, v, k=3) + g"
GROUPED = "s(x, k=6) + s(plot, bs='re') + s(plot, z, bs='re')"
OVERLAPPING = "s(t, k=4) + te(x, z, v, bs='cs', k=3)"
CROSSED = "x + (z | plot) + (1 | site:g:hit)"
FAMILIES = [
    ("y", ls.Gaussian()),
    ("amount", ls.Gaussian(link="log")),
    ("count", ls.Poisson()),
    ("count", ls.QuasiPoisson(link="sqrt")),
    ("hit", ls.Binomial(link="cloglog")),
    ("amount", ls.Gamma()),
    ("amount", ls.InverseGaussian()),
    ("claim", ls.Tweedie(p=1.4)),
    ("claim", ls.Tweedie(p=None)),
    ("spread", ls.NegativeBinomial()),
    ("share", ls.Beta()),
    ("heavy", ls.ScaledT()),
    ("uneven", ls.GaussianLocationScale()),
    ("amount", ls.GammaLocationScale()),
]
CRITERIA = [
    {"method": "REML", "gamma": 1.3},
    {"method": "ML"},
    {"method": "GCV", "gamma": 1.3},
    {"method": "NCV", "gamma": 1.2},
    {"method": "NCV", "neighbours": ("t", 2)},
    {"method": "NCV", "neighbours": "site"},
]


def objective_at(response, family, terms, options):
    formulas = [f"{response} ~ {terms}", "~ 1" if terms == GROUPED else "~ s(x, k=4)"][: family.n_predictors]
    model, options = Specification.of(formulas, family), Options.of(family, **options)
    setup = set_up(open_rows(sample(250), model, "w", options.columns), model, options)
    with open_neighbours(setup, options) as neighbours:  # which in memory outlast the context
        problem, criterion = setup.problem, criterion_for(setup, options, neighbours)
    at = problem.penalties.search_range(problem.opening.curvatures)[1] + 1
    if family.constant_curvature:
        modes, origin = ModeFinder(Quadratic(problem.opening, problem.n_rows, None)), problem.opening
    else:
        pilot = solve(problem, criterion.pilot)
        with_information = criterion.needs_information and problem.likelihood.has_information
        modes = ModeFinder(problem.likelihood, with_information=with_information)
        origin = modes.expand(pilot.coefficients, pilot.shape)
        has_scale = criterion.needs_normaliser and not family.known_scale
        at = np.concatenate([at, pilot.shape.clip(-2, 3) + 0.1, [np.log(pilot.scale) + 0.1] * has_scale])
    return Objective(modes, origin, criterion, problem.penalties, at - 50, at + 50), at


@pytest.fixture(autouse=True)
def coefficients_settle_fully(monkeypatch):
    """Differences magnify what is left of the coefficients' error."""
    monkeypatch.setattr("lissom.engine.likelihood.modes._STEP_TOLERANCE", 1e-11)


@pytest.fixture(autouse=True)
def blas_keeps_to_one_thread():
    """As it does in a fit."""
    with single_threaded_blas():
        yield


def differences(objective, at, part):
    steps = 1e-4 * np.eye(len(at))
    ends = [[getattr(objective(at + sign * step)[0], part) for step in steps] for sign in (1, -1)]
    return np.subtract(*ends) / 2e-4


@pytest.mark.parametrize("options", CRITERIA, ids=str)
@pytest.mark.parametrize(("response", "family"), FAMILIES, ids=str)
def test_gradient(response, family, options):
    objective, at = objective_at(response, family, SMOOTHS, options)
    expected = differences(objective, at, "value")
    np.testing.assert_allclose(objective(at)[0].gradient, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("options", [CRITERIA[i] for i in (0, 3, 4)], ids=str)
@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("pmin(count, 4)", ls.Ordinal()),
        ("pmin(floor(count / 2), 2)", ls.Multinomial()),
        ("Surv(amount, hit)", ls.Weibull()),
        ("spread * hit", ls.ZeroInflatedNegativeBinomial()),
    ],
    ids=str,
)
def test_gradient_of_other_responses(response, family, options):
    objective, at = objective_at(response, family, "s(x, k=5) + z", options)
    expected = differences(objective, at, "value")
    np.testing.assert_allclose(objective(at)[0].gradient, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("options", CRITERIA, ids=str)
@pytest.mark.parametrize(("response", "family"), [FAMILIES[i] for i in (0, 5, 9, 12)], ids=str)
@pytest.mark.parametrize("terms", [GROUPED, OVERLAPPING])
def test_gradient_with_structured_penalties(terms, response, family, options):
    objective, at = objective_at(response, family, terms, options)
    expected = differences(objective, at, "value")
    np.testing.assert_allclose(objective(at)[0].gradient, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("options", CRITERIA[:3], ids=str)
@pytest.mark.parametrize(
    "terms", [SMOOTHS, GROUPED, "x + (z | site) + (z | plot)", OVERLAPPING, f"{OVERLAPPING} + s(plot, z, bs='re')"]
)
def test_hessian_is_exact_where_the_curvature_is_constant(terms, options):
    objective, at = objective_at("y", ls.Gaussian(), terms, options)
    expected = differences(objective, at, "gradient")
    np.testing.assert_allclose(objective(at)[0].hessian, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("options", [CRITERIA[i] for i in (1, 2, 4)], ids=str)
def test_gradient_with_crossed_and_correlated_effects(options, monkeypatch):
    monkeypatch.setattr("lissom.design.layout._FEWEST_GROUPED_COLUMNS", 10)
    objective, at = objective_at("y", ls.Gaussian(), CROSSED, options)
    np.testing.assert_allclose(objective(at)[0].gradient, differences(objective, at, "value"), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("options", CRITERIA[:3], ids=str)
@pytest.mark.parametrize("terms", [SMOOTHS, GROUPED])
def test_the_path_of_one_penalty_equals_refitting(terms, options):
    objective, at = objective_at("y", ls.Gaussian(), terms, options)
    trial, shifts = objective(at)[1], np.array([-6.0, -1, 0, 3, 12])
    path = PenaltyPath(trial.mode, objective.penalties, trial.slopes.diagonals[1], np.exp(shifts))
    along = objective.criterion.along(path, objective.likelihood)
    refitted = np.array([objective(at + shift * np.eye(len(at))[1])[0].value for shift in shifts])
    np.testing.assert_allclose(along - along[2], refitted - refitted[2], atol=1e-6)
