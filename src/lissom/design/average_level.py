"""A design that can also predict at the average of a fixed factor's levels, weighted by their fitted rows."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.design.assembly import first_raw_columns
from lissom.design.design import Design
from lissom.design.parametric import Parametric
from lissom.design.smooth import Smooth
from lissom.design.variables import AVERAGE_LEVEL, Categorical


def with_averages(design: Design) -> Design:
    """Each fixed factor gains a level, whose raw columns take the average of the others' coefficients.

    The coefficients and their covariance stay as they are, so bands allow for the averaging by themselves.
    """
    old, starts = design.layout, first_raw_columns(design.layout)
    wider = {term: _widened(term) for term in starts}
    if all(term is each for term, each in wider.items()):
        return design
    predictors = tuple(
        replace(p, parametric=tuple(wider[t] for t in p.parametric), smooths=tuple(wider.get(s, s) for s in p.smooths))
        for p in old.predictors
    )
    layout = replace(old, predictors=predictors)
    new_starts, height = first_raw_columns(layout), layout.n_core_columns

    def widen(raw: Floats) -> Floats:
        rows = np.zeros((height, raw.shape[1]))
        for term, start in starts.items():
            factors, lanes = _shape(term)
            sizes = [len(factor.levels) for factor in factors]
            own = raw[start : start + prod(sizes) * lanes].reshape(*sizes, lanes, -1)
            for axis, factor in enumerate(factors):
                own = np.concatenate([own, np.average(own, axis, factor.counts, keepdims=True)], axis)
            own = own.reshape(-1, raw.shape[1])
            rows[new_starts[wider[term]] :][: len(own)] = own
        return rows

    size = len(design.transform.core)
    gaps = tuple(gap._replace(raw=np.append(widen(gap.raw[:size, None]), gap.raw[size:])) for gap in design.gaps)
    return replace(
        design, layout=layout, transform=replace(design.transform, core=widen(design.transform.core)), gaps=gaps
    )


def _shape(term: Parametric | Smooth) -> tuple[tuple[Categorical, ...], int]:
    """The fixed factors whose levels its raw columns run through, and the columns for each combination of them."""
    if isinstance(term, Parametric):
        return term.factors, term.lanes
    return (term.by,) if term.by else (), term.n_random * term.copy_width


def _widened(term: Any) -> Any:
    factors = tuple(replace(f, levels=(*f.levels, AVERAGE_LEVEL), counts=(*f.counts, 0)) for f in _shape(term)[0])
    if not factors or AVERAGE_LEVEL in _shape(term)[0][0].levels:
        return term
    return replace(term, factors=factors) if isinstance(term, Parametric) else replace(term, by=factors[0])
