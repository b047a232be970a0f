"""What is done with new rows that the training rows do not support: far values, and gaps in the design."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from lissom.arrays import Booleans, Floats
from lissom.backends import blocks_of
from lissom.data import Columns, Factor, days_to_dates
from lissom.design import Layout, Observations
from lissom.design.gaps import Gap
from lissom.design.specification import indicator_of
from lissom.design.variables import Numeric
from lissom.errors import warn
from lissom.formula import Expression
from lissom.formula.nodes import Call

# How many times the largest fitted exposure a new one may be. A formula that takes the logarithm itself rules out
# the usual mistake, and a rate for each 100,000 is a fair question.
_MOST_EXPOSURE, _MOST_LOGGED_EXPOSURE = 1e3, 1e6


def held_in_range(rows: Observations, variables: Iterable[Numeric]) -> Observations:
    """With each number held at the ends of its fitted range."""
    columns = rows.variables
    held = {v.name: np.clip(v.read(columns), v.low, v.high) for v in variables if _reaches_beyond(v, columns, 0.0)}
    return replace(rows, variables=replace(columns, values=columns.values | held)) if held else rows


def is_far(variable: Numeric, columns: Columns) -> bool:
    """Whether a value lies beyond the fitted range by more than its width."""
    return variable.high > variable.low and _reaches_beyond(variable, columns, variable.high - variable.low)


def warn_of_far_value(variable: Numeric, names: Iterable[str]) -> None:
    """`names` are the columns that the variable is computed from."""
    ends = np.array([variable.low, variable.high])
    low, high = days_to_dates(ends).astype("datetime64[D]") if variable.is_date else (f"{end:.4g}" for end in ends)
    warn(
        f"A value of {' or '.join(map(repr, names))} lies far outside the fitted rows, in which {variable.name} runs "
        f"from {low} to {high}. Its prediction is an extrapolation, and can be absurd. Check its units, or fit "
        "with extrapolate='flat'."
    )


def check_exposure(rows: Observations, offsets: Sequence[Expression], largest: float) -> None:
    """Under a log link, warn of a first offset far above the `largest` that was fitted. A small one does no harm."""
    if (offset := rows.offsets[0]) is None or not len(offset):
        return
    are_logged = all(isinstance(each.tree, Call) and each.tree.function == "log" for each in offsets)
    most, row = _MOST_LOGGED_EXPOSURE if are_logged else _MOST_EXPOSURE, int(offset.argmax())
    if offset[row] > largest + math.log(most):
        warn(
            f"The offset {' + '.join(map(str, offsets))} is {offset[row]:.4g} in {rows.name_row(row)}, but at most "
            f"{largest:.4g} in the fitted rows, which makes the exposure over {most:,.0f} times theirs. "
            f"Check {'its units' if are_logged else 'that it is a logarithm'}."
        )


def rows_in_gaps(
    gaps: Sequence[Gap], layout: Layout, given: Observations, held: Observations
) -> tuple[Booleans | None, list[str]]:
    """Which rows lie in a gap, if any do, and the variables of those gaps.

    `held` are the `given` rows as they are predicted. A row is in a gap only if it is so in both forms: holding can
    close a gap, as for a constant column, but it can also open one, as for x, z and their sum.
    Missing values make no gap: such rows are always predicted.
    """
    indicators = {indicator_of(name).text for name in layout.indicators}
    if not (gaps := [gap for gap in gaps if indicators.isdisjoint(gap.variables)]) or not len(given):
        return None, []
    inside = _inside(gaps, layout, held)
    for gap, own in zip(gaps, inside, strict=True):
        for name in gap.variables if own.any() else ():
            own &= ~layout.variables[name].lacking(given.variables)
    if held is not given and inside.any():
        inside &= _inside(gaps, layout, given)
    names = [name for gap, own in zip(gaps, inside, strict=True) if own.any() for name in gap.variables]
    return np.logical_or.reduce(inside) if names else None, names


def _inside(gaps: Sequence[Gap], layout: Layout, rows: Observations) -> Booleans:
    matrices = (layout.matrix(block.variables) for block in blocks_of(rows, layout))
    return np.hstack([[gap.holds(matrix) for gap in gaps] for matrix in matrices])


def _reaches_beyond(variable: Numeric, columns: Columns, margin: float) -> bool:
    values = variable.column(columns)
    if isinstance(values, Factor) or not len(values) or variable.is_unseen:
        return False
    return any_outside(values, variable.low - margin, variable.high + margin)


def any_outside(values: Floats, low: float, high: float) -> bool:
    """Of one or more values. A missing one is not outside."""
    if values.size == 1:  # the reductions would add a tenth to the time of one row's prediction
        return not math.isnan(value := values.item()) and not low <= value <= high
    least, most = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    return bool(least < low or most > high)
