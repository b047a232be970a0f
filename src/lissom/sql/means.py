"""From linear predictors to the mean, in SQL."""

import numpy as np
from numpy.polynomial.chebyshev import chebpts1
from numpy.polynomial.polynomial import polyfit
from scipy.special import ndtr

from lissom.errors import InputError
from lissom.families import Family, HurdlePoisson, Multinomial, Ordinal
from lissom.families.excess_zeros import ZeroInflated
from lissom.sql import syntax

_LARGEST_EXPONENT = 700
_NORMAL_BREAKS = np.linspace(-8.0, 8.0, 33)
_NORMAL_DEGREE = 10


def means_sql(family: Family, eta: list[str]) -> list[str]:
    """One expression, or for classes the probability of each."""
    link = family.link.name
    if family.mean_follows_link:
        return [_inverse_link(link, eta[0])]
    if levels := family.quantile_levels:
        return [_ranked(eta, sorted(levels).index(level)) for level in levels]
    if isinstance(family, Multinomial):
        odds = [syntax.ZERO, *eta]
        return [f"1 / {syntax.total(_exp(f'({other} - {own})') for other in odds)}" for own in odds]
    if isinstance(family, Ordinal):
        above = ["1", *(_inverse_link(link, f"({eta[0]} - {syntax.number(cut)})") for cut in family.cut_points), "0"]
        return [f"{above[k]} - {above[k + 1]}" for k in range(len(family.classes))]
    if isinstance(family, ZeroInflated):
        return [f"{_exp(eta[0])} / (1 + {_exp(eta[1])})"]
    if isinstance(family, HurdlePoisson):
        return [f"{_exp(eta[0])} * {_inverse_link('cloglog', eta[1])} / {_inverse_link('cloglog', eta[0])}"]
    if family.n_predictors == 1 and link == "log":  # the mean is a multiple of the scale
        return [f"{syntax.number(family.mean([np.zeros(1)])[0])} * {_exp(eta[0])}"]
    raise InputError(f"The mean of the {family.name} family needs functions that SQL lacks. Use scale='link'.")


def _ranked(values: list[str], rank: int) -> str:
    """The value with `rank` others before it. Equal ones count in their own order."""

    def before(k: int) -> str:
        tests = (f"{other} {'<=' if j < k else '<'} {values[k]}" for j, other in enumerate(values) if j != k)
        return syntax.total(syntax.case([(test, "1")], "0") for test in tests)

    return syntax.case((f"{before(k)} = {rank}", value) for k, value in enumerate(values))


def _inverse_link(link: str, eta: str) -> str:
    match link:
        case "log":
            return _exp(eta)
        case "logit":
            return f"(1 / (1 + {_exp(f'(-{eta})')}))"
        case "cloglog":  # where the subtraction would cancel, the series takes its place
            small = f"{_exp(eta)} * (1 - {_exp(eta)} / 2)"
            return syntax.case([(f"{eta} < -12", small)], f"1 - EXP(-{_exp(eta)})")
        case "probit":
            return _normal_cdf(eta)
    return {"identity": eta, "inverse": f"(1 / {eta})", "sqrt": f"({eta} * {eta})"}[link]


def _exp(x: str) -> str:
    """Some engines take an overflow for an error."""
    return f"EXP({syntax.case([(f'{x} > {_LARGEST_EXPONENT}', str(_LARGEST_EXPONENT))], x)})"


def _normal_cdf(x: str) -> str:
    """SQL has no such function, so it is interpolated, to within 1e-14."""
    distances, pieces = (chebpts1(_NORMAL_DEGREE + 1) + 1) * (_NORMAL_BREAKS[1] - _NORMAL_BREAKS[0]) / 2, []
    for start in _NORMAL_BREAKS[:-1]:
        coefficients = polyfit(distances, ndtr(start + distances), _NORMAL_DEGREE)
        pieces.append(syntax.polynomial(coefficients, x, start))
    return syntax.by_interval(x, _NORMAL_BREAKS, [syntax.ZERO, *pieces, "1"])
