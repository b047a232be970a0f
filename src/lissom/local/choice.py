"""What the automatic choices do with awkward data: lower the degree, turn to a span, or explain the refusal."""

import math
from collections.abc import Callable

from lissom.arrays import Floats
from lissom.errors import FitError, warn
from lissom.local.rows import Rows
from lissom.local.search import Curve, Search
from lissom.local.smoother import Setting

BANDWIDTH_KERNEL = "epanechnikov"
SPAN_KERNEL = "tricube"
_SWAMPED = 1.25
"""Isolated rows lose their say in the choice once it costs the others this factor in their score."""


def choose_among(rows: Rows, degree: int, kernel: str, bandwidths: Floats) -> Curve:
    search = Search(rows, degree, kernel)
    curve = search.among(bandwidths)
    if curve.score < math.inf:
        return curve
    smallest = search.smallest_usable()
    remedy = (
        f"The smallest usable bandwidth is about {smallest:.6g}; give candidates above it."
        if smallest < math.inf
        else "No bandwidth is usable, because x has too few distinct values; lower the degree."
    )
    raise FitError(
        f"At every candidate, up to {bandwidths.max():.6g}, some row has too few neighbours for a leave-one-out fit "
        f"of degree {degree}. {remedy}"
    )


def choose_bandwidth(rows: Rows, degree: int, kernel: str) -> tuple[Setting, Curve]:
    degree, _, curve = _at_highest_degree(rows, degree, kernel, Search.best_bandwidth, "bandwidth")
    return Setting(degree, kernel, bandwidth=curve.choice), curve


def choose_span(rows: Rows, degree: int, kernel: str) -> tuple[Setting, Curve]:
    degree, _, curve = _at_highest_degree(rows, degree, kernel, Search.best_span, "span")
    return Setting(degree, kernel, span=curve.choice), curve


def choose_window(rows: Rows, degree: int, kernel: str | None) -> tuple[Setting, Curve]:
    """The best bandwidth, unless isolated rows have forced it up and a span scores better."""
    degree, search, curve = _at_highest_degree(
        rows, degree, kernel or BANDWIDTH_KERNEL, Search.best_bandwidth, "bandwidth"
    )
    setting = Setting(degree, kernel or BANDWIDTH_KERNEL, bandwidth=curve.choice)
    if not search.is_forced_up(curve.choice):
        return setting, curve
    kernel = kernel or SPAN_KERNEL
    if (spans := Search(rows, degree, kernel).best_span()).score < curve.score:
        setting, curve = Setting(degree, kernel, span=spans.choice), spans

    # A far row's deleted fit is a wild extrapolation, whose error can swamp the score of every window.
    crowded = search.crowded_rows()
    crowd = Search(rows, degree, kernel, crowded)
    if not crowded.all() and (spans := crowd.best_span()).score * _SWAMPED < crowd.score(setting):
        return Setting(degree, kernel, span=spans.choice), spans
    return setting, curve


def _at_highest_degree(
    rows: Rows, asked: int, kernel: str, find: Callable[[Search], Curve], noun: str
) -> tuple[int, Search, Curve]:
    for degree in range(asked, -1, -1):
        search = Search(rows, degree, kernel)
        if (curve := find(search)).score < math.inf:
            if degree < asked:
                warn(
                    f"No {noun} gives every row a leave-one-out fit of degree {asked}, because x has too few distinct "
                    f"values ({len(rows.points)}){' or they are collinear' * (rows.dimension > 1)}. "
                    f"The degree was lowered to {degree}."
                )
            return degree, search, curve
    raise FitError(
        f"No {noun} can be chosen by leave-one-out from {len(rows)} usable row{'s' * (len(rows) > 1)}. "
        f"Give more rows, or a number for {noun}."
    )
