"""From what the user asked for to a setting. With awkward data that means lowering the degree, turning to a span, or
explaining the refusal."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.errors import FitError, InputError, warn
from lissom.local.arguments import BANDWIDTH_KERNEL, SPAN_KERNEL, Arguments
from lissom.local.deletion import deleted_fits
from lissom.local.line.equations import HIGHEST_DEGREE
from lissom.local.plug_in import FEWEST_SITES, plug_in_bandwidth
from lissom.local.queries import GAUSSIAN
from lissom.local.rows import Rows
from lissom.local.sample import check_lengths
from lissom.local.search import Curve, Search, corrected_aic
from lissom.local.smoother import Setting, Smoother

_SWAMPED = 1.25
"""Isolated rows lose their say in the choice once it costs the others this factor in their score."""


class Choice(NamedTuple):
    """`curve` holds the scores from which one bandwidth or span was chosen, if it was."""

    setting: Setting
    curve: Curve | None = None


def choose(rows: Rows, asked: Arguments, candidates: Floats | None = None) -> Choice:
    """`candidates` are the only bandwidths that a search by leave-one-out may try."""
    if isinstance(asked.bandwidth, tuple) and len(asked.bandwidth) != rows.dimension:
        raise InputError(
            f"bandwidth has {len(asked.bandwidth)} entries, but x has {rows.dimension} column(s); give one for each."
        )
    check_lengths("bandwidth", asked.bandwidth, rows.sample.types)
    if refusal := why_not(asked.bandwidth, rows, asked.degree):
        raise InputError(refusal)
    if asked.degree == "cv":
        found = [choice for degree in range(HIGHEST_DEGREE + 1) if (choice := _at(rows, asked, degree, candidates))]
        scores = [Search(rows, each.degree, each.kernel).score(each) for each, _ in found]
        if min(scores, default=math.inf) < math.inf:  # of equal scores, the lowest degree wins
            return found[np.maximum(scores, rows.response.negligible_deviance).argmin()]
    else:
        for degree in range(asked.degree, -1, -1) if candidates is None else [asked.degree]:
            if choice := _at(rows, asked, degree, candidates):
                if degree < asked.degree:
                    _warn_of_lowering(rows, asked, degree)
                elif degree and not asked.chooses_window and _are_collinear(rows):
                    warn("The columns of x are collinear or constant, so every fit is a local mean. Leave one out.")
                return choice
    raise FitError(_explain_failure(rows, asked, candidates))


def why_not(selector: object, rows: Rows, degree: object) -> str | None:
    """The reason why a way of choosing the bandwidth does not apply to these rows, if there is one."""
    if selector in ("plugin", "aicc") and not rows.are_independent:
        return f"bandwidth={selector!r} assumes independent rows; with groups or a gap, use 'cv'."
    if selector == "plugin" and (degree != 1 or rows.dimension > 1 or rows.response.loss != GAUSSIAN):
        return "bandwidth='plugin' is for degree 1, one covariate and the Gaussian family; use 'cv' or 'aicc'."
    if selector == "plugin" and len(rows.points) < FEWEST_SITES:
        return f"bandwidth='plugin' needs {FEWEST_SITES} distinct values of x, not {len(rows.points)}; use 'cv'."
    return None


def _at(rows: Rows, asked: Arguments, degree: int, candidates: Floats | None) -> Choice | None:
    """The choice at one degree, or None if no window gives every row a deleted fit."""
    setting = asked.setting(degree)
    if not asked.chooses_window:
        return Choice(setting)
    search = Search(rows, degree, setting.kernel)
    if asked.span == "cv":
        curve = search.best_span()
        return Choice(replace(setting, span=curve.choice), curve) if curve.score < math.inf else None
    if asked.bandwidth == "plugin":
        return Choice(replace(setting, bandwidth=plug_in_bandwidth(rows, setting.kernel)))
    if asked.bandwidth == "aicc":
        search = Search(rows, degree, setting.kernel, criterion=corrected_aic)
    curve = search.best_bandwidth() if candidates is None else search.among(candidates)
    if curve.score == math.inf:
        return None
    if asked.bandwidth == "each":
        bandwidths = search.best_for_each(curve.choice) if rows.dimension > 1 else (curve.choice,)
        return Choice(replace(setting, bandwidth=bandwidths))
    choice = Choice(replace(setting, bandwidth=curve.choice), curve)
    if asked.bandwidth is None and search.is_forced_up(curve.choice):
        return _span_if_better(rows, search, choice.setting, curve, asked.kernel or SPAN_KERNEL)
    return choice


def _span_if_better(rows: Rows, search: Search, setting: Setting, curve: Curve, kernel: str) -> Choice:
    """A far row's deleted fit is a wild extrapolation, whose error can swamp the score of every window. So spans are
    also scored without the isolated rows."""
    degree, crowded = setting.degree, search.crowded_rows()
    scores: dict[Setting, tuple[float, float]] = {}

    def both_scores(smoother: Smoother) -> tuple[float, float]:
        if smoother.setting not in scores:
            deviances = rows.response.deviance(deleted_fits(smoother))
            scores[smoother.setting] = rows.average(deviances), rows.average(deviances, crowded)
        return scores[smoother.setting]

    everyone = Search(rows, degree, kernel, criterion=lambda smoother: both_scores(smoother)[0])
    if (spans := everyone.best_span()).score < curve.score:
        setting, curve = Setting(degree, kernel, span=spans.choice), spans
    crowd = Search(rows, degree, kernel, criterion=lambda smoother: both_scores(smoother)[1])
    if not crowded.all() and (spans := crowd.best_span()).score * _SWAMPED < crowd.score(setting):
        return Choice(Setting(degree, kernel, span=spans.choice), spans)
    return Choice(setting, curve)


def _are_collinear(rows: Rows) -> bool:
    return rows.dimension > 1 and np.linalg.matrix_rank(rows.points - rows.points[0], rtol=1e-12) < rows.dimension


def _warn_of_lowering(rows: Rows, asked: Arguments, degree: int) -> None:
    cause = f"x has too few distinct values ({len(rows.points)})" + " or they are collinear" * (rows.dimension > 1)
    warn(
        f"No {asked.noun} gives every row a {rows.sample.deletion} fit of degree {asked.degree}, because {cause}"
        f"{' once those rows are left out' * (not rows.are_independent)}. The degree was lowered to {degree}."
    )


def _explain_failure(rows: Rows, asked: Arguments, candidates: Floats | None) -> str:
    deletion, degree = rows.sample.deletion, 0 if asked.degree == "cv" else asked.degree
    if candidates is not None:
        smallest = Search(rows, degree, asked.kernel or BANDWIDTH_KERNEL).smallest_usable()
        remedy = (
            f"The smallest usable bandwidth is about {smallest:.6g}; give candidates above it."
            if smallest < math.inf
            else "No bandwidth is usable, because x has too few distinct values; lower the degree."
        )
        return (
            f"At every candidate, up to {candidates.max():.6g}, some row has too few neighbours for a {deletion} fit "
            f"of degree {degree}. {remedy}"
        )
    if not asked.chooses_window:
        return f"No degree can be chosen, because some row has no {deletion} fit in this window. Widen it."
    if rows.gap:
        return f"No {asked.noun} can be chosen, because gap={rows.gap:g} leaves some row no others. Make it less."
    return (
        f"No {asked.noun} can be chosen by {'AICc' if asked.bandwidth == 'aicc' else deletion} from {len(rows)} usable "
        f"row{'s' * (len(rows) > 1)}. Give more rows, or a number for {asked.noun}."
    )
