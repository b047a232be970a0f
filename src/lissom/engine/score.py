"""A value with its derivatives, as likelihoods, penalties and criteria all give it."""

from typing import NamedTuple

from lissom.arrays import Floats


class Score(NamedTuple):
    value: float
    gradient: Floats
    hessian: Floats
