from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy import special

from lissom.families import Jet, as_jet, exp, lgamma, log, log1p, log_ndtr, softplus
from lissom.families.counts import over_counts
from lissom.families.functions import expm1, log_or_zero, logistic, ndtr, stirling_error
from lissom.families.links import LINKS, PROBABILITY_LINKS

X = np.array([0.3, 1.1, 2.5])

EXPRESSIONS = {
    "arithmetic": lambda a, b, c: (X - a * b) / (c + a) - 2.0 / b + X * -c,
    "powers": lambda a, b, c: (a + b) ** 2 * c**-3 + (a * c) ** 1.7 + b**0,
    "logarithms": lambda a, b, c: exp(a * b) * log(b + c) + log1p(a * c) * expm1(a - c),
    "logistic": lambda a, b, c: softplus(a * b - c) + logistic(c * a - b),
    "normal": lambda a, b, c: log_ndtr(-9 * a * c) + ndtr(b - a),
    "gamma": lambda a, b, c: lgamma(5 * a * b + c) + stirling_error(a * c),
}


@pytest.mark.parametrize("expression", EXPRESSIONS.values(), ids=EXPRESSIONS)
def test_each_derivative_is_the_slope_of_the_one_below(expression):
    point, step = [X, X[::-1], 0.7], 1e-5
    jet = expression(*Jet.variables(point, 3))
    np.testing.assert_allclose(jet.value, expression(*point), rtol=1e-13)
    for order in (1, 2, 3):
        for last, *others in combinations_with_replacement(range(3), order):
            up, down = (
                expression(*Jet.variables([x + h * (i == last) for i, x in enumerate(point)], order - 1))
                for h in (step, -step)
            )
            slope = (up.derivative(*others) - down.derivative(*others)) / (2 * step)
            np.testing.assert_allclose(jet.derivative(*others, last), slope, rtol=1e-6, atol=1e-5)


def test_jets_stay_sparse():
    a, b = Jet.variables([X, 2.0], 3)
    square = 0.5 * (a - X) ** 2 + b
    assert set(square.terms) == {(), (0,), (1,), (0, 0)}
    assert square.derivative(0, 0) == 1.0
    assert square.derivative(1, 0) == 0.0
    growth = exp(a)
    assert growth.derivative(0, 0, 0) is growth.value
    assert as_jet(X).derivative(0) == 0.0


def test_scalars_divide_by_zero_as_arrays_do():
    [x] = Jet.variables([0.0], 2)
    with np.errstate(all="ignore"):
        assert (1.0 / x).value == np.inf


def test_lgamma_and_its_derivatives_match_scipy():
    x = np.geomspace(1e-8, 1e9, 300)
    jet = lgamma(Jet.variables([x], 3)[0])
    np.testing.assert_allclose(jet.value, special.gammaln(x), rtol=1e-13, atol=2e-14)
    for order in (1, 2, 3):
        np.testing.assert_allclose(jet.derivative(*[0] * order), special.polygamma(order - 1, x), rtol=1e-12)


def test_softplus_keeps_its_digits_in_both_tails():
    x = np.linspace(-700, 700, 1401)
    jet = softplus(Jet.variables([x], 2)[0])
    np.testing.assert_allclose(jet.value, np.logaddexp(0, x), rtol=1e-14)
    np.testing.assert_allclose(jet.derivative(0, 0), special.expit(x) * special.expit(-x), rtol=1e-14)


@pytest.mark.parametrize("y", [np.arange(900.0) % 300, np.arange(900.0) % 7 / 2, np.array([0, 1e300, 1e-300])])
def test_tables_of_counts_change_nothing(y):
    np.testing.assert_allclose(log_or_zero(y), np.log(np.where(y > 0, y, 1)), rtol=1e-15)
    [theta] = Jet.variables([2.0], 2)
    tabulated, direct = over_counts(lambda k: log(k + theta), y), log(y + theta)
    for index, term in direct.terms.items():
        np.testing.assert_allclose(tabulated.derivative(*index), term, rtol=1e-15)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_the_helpers_of_a_link_agree_with_its_mean(link):
    mu = np.array([1e-4, 0.2, 0.5, 0.999])
    eta = link.link(mu)
    slope = link.mean(Jet.variables([eta], 1)[0]).derivative(0)
    np.testing.assert_allclose(link.mean(eta), mu)
    np.testing.assert_allclose(link.slope(eta), slope)
    np.testing.assert_allclose(link.log_slope(eta), np.log(np.abs(slope)))
    np.testing.assert_allclose(link.log_mean(eta), np.log(mu))
    np.testing.assert_allclose(link.hazard(eta), -np.log1p(-mu))
    np.testing.assert_allclose(link.log_odds(eta), special.logit(mu), atol=1e-14)


@pytest.mark.parametrize("name", PROBABILITY_LINKS)
def test_probabilities_stay_inside_their_range(name):
    eta = np.array([-1e4, -800, -40, 40, 800, 1e4])
    mu = LINKS[name].mean(eta)
    assert ((mu > 0) & (mu < 1)).all()
    np.testing.assert_allclose(mu, eta > 0, atol=1e-15)
    np.testing.assert_allclose(LINKS[name].slope(eta), 0, atol=1e-15)
