"""What a user must be told of a fit before trusting it."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lissom.design import Observations
from lissom.design.sketches import Moments
from lissom.engine import Shard, Solution
from lissom.errors import ConvergenceWarning, warn
from lissom.families import Binomial, Family, Tweedie
from lissom.families.excess_zeros import ZeroInflated
from lissom.fitting.setup import Setup
from lissom.fitting.weights import counts_rows

_SEPARATED = (
    "Separation{where}: some responses are predicted perfectly by {names}. The fit is finite, but the size of the "
    "effects concerned, their standard errors and predictions near them mean little. Merge rare levels, or use a "
    "random effect or fewer terms."
)
_LACKING = (
    "Separation{where}: no row has {names}, so the fit takes that to be impossible. It is finite, but the part of the "
    "model concerned and its standard errors mean little. Use more rows, or a family without that part."
)
_ON_EDGE = (
    "The best fit{where} has means on the edge of their range, such as a probability of 1, which this link can reach. "
    "The estimates are sound, but standard errors near the edge are rough."
)
_UNCONVERGED = "The smoothing parameters did not converge{where}. Look for outliers, or try a lower k or fewer terms."
_NO_MAXIMUM = (
    "The smoothing parameters did not converge{where}. In this family the likelihood has no maximum if the fitted "
    "distribution can narrow onto tied responses, or onto rows that the terms pass through. Use fewer terms, or a "
    "family with fewer parameters. For a response of few values, use 'ordinal'."
)
_ON_FLOOR = (
    "The fitted spread{where} would shrink to nothing at some rows, which the fit passes through, so it was held at a "
    "floor. Intervals near those rows are too narrow. Look for far values in the covariates and for tied responses, or "
    "give the spread fewer terms."
)
_POWER_AT_ONE = (
    "Tweedie's power stopped at its lower bound{}, so the distribution does not suit the response. That happens "
    "with counts and rounded amounts: try 'negative_binomial' or 'quasi_poisson'."
)
_POWER_AT_TWO = (
    "Tweedie's power stopped at its upper bound{}, so the variance grows at least as the square of the mean. "
    "If the response has no zeros, try 'gamma' or 'inverse_gaussian'."
)
_NEAR_BOUND = 1e-3
_LEAST_SHARE = 0.05  # of the worst term's, for another to be named beside it


class Trouble(NamedTuple):
    message: str
    names: tuple[str, ...] = ()  # of the terms at fault, or of what the rows lack

    def warn(self, subject: str = "", where: str = "") -> None:
        names = " and ".join(self.names) or "the intercept"
        warn(subject + self.message.format(where=where, names=names), ConvergenceWarning)


@dataclass(frozen=True)
class Lacking:
    """The kinds of `Family.needed_rows` that some rows lack. In a sum, those that all its parts lack."""

    kinds: tuple[str, ...]

    @classmethod
    def of(cls, shard: Shard, family: Family) -> Self:
        return cls(tuple(kind for kind, rows in family.needed_rows(shard.response).items() if not rows.any()))

    def __add__(self, other: "Lacking") -> "Lacking":
        return Lacking(tuple(kind for kind in self.kinds if kind in other.kinds))


def find_trouble(setup: Setup, solution: Solution) -> Trouble | None:
    if solution.on_edge:
        return Trouble(_ON_EDGE)
    if solution.diverging:
        if lacking := setup.shards.sum(Lacking.of, setup.problem.family).kinds:
            return Trouble(_LACKING, lacking[:1])
        return Trouble(_SEPARATED, _separating_terms(setup, solution))
    family, response = setup.problem.family, setup.summary.response
    if isinstance(family, ZeroInflated) and isinstance(response, Moments) and response.low > 0:
        return Trouble(_LACKING, ("a count of zero",))  # no row is then predicted perfectly
    if solution.log_floor is not None:
        return Trouble(_ON_FLOOR)
    return None if solution.converged else Trouble(_NO_MAXIMUM if family.models_spread else _UNCONVERGED)


def query_family(setup: Setup, solution: Solution) -> None:
    """Warn where the fit is sound, but the family is probably not what the user meant."""
    family, response = setup.problem.family.with_shape(solution.shape), setup.summary.response
    if counts_rows(family) and setup.summary.n_rows > 1 and math.isclose(setup.summary.total_weight, 1, rel_tol=1e-3):
        warn(
            f"The weights add up to 1, so the {family.name} family counts all the rows as one, which flattens smooths "
            "and widens intervals. If they give only the rows' relative importance, divide them by their mean."
        )
    if isinstance(family, Tweedie) and family.n_shape:
        [parameter], power = family.shape_parameters, family.p
        for bound, message in ((parameter.floor, _POWER_AT_ONE), (parameter.ceiling, _POWER_AT_TWO)):
            if power is not None and abs(power - bound) < _NEAR_BOUND:
                warn(message.format(f" of {bound}"))
    elif isinstance(family, Binomial) and family.known_scale and isinstance(response, Moments):
        is_binary = np.isclose(response.sd**2, response.mean * (1 - response.mean), rtol=1e-6, atol=0)
        if not is_binary and not setup.rows.sum(_has_weights):
            warn(
                "The response holds proportions, but no numbers of trials, so each counts as one trial and intervals "
                "are too wide. Write cbind(successes, failures), or give the trials as weights. For shares that are "
                "not counted, use 'quasi_binomial' or 'beta'."
            )


def _has_weights(rows: Observations) -> int:
    return rows.weights is not None


def _separating_terms(setup: Setup, solution: Solution) -> tuple[str, ...]:
    """Of the terms that the rows have lost their hold on, those that have run furthest.

    Both are measured by the information at the start, which separation has not drained.
    """
    terms, information = [t for t in setup.design.terms if t.variables], setup.problem.opening.hessian.diagonal()
    for by_coefficient in (solution.inverse.diagonal(), solution.coefficients**2):
        sizes = {term: information[term.indices] @ by_coefficient[term.indices] for term in terms}
        terms = [term for term in terms if sizes[term] >= _LEAST_SHARE * max(sizes.values())]
    return tuple(term.label for term in terms)
