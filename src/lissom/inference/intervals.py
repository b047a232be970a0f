"""Pointwise and simultaneous intervals."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.blas import single_threaded_blas
from lissom.design import Observations
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError, check_choice, check_level, warn
from lissom.families import Family
from lissom.families.links import Link
from lissom.families.supports import BOUNDARY
from lissom.fitting import Fit, Selection, evaluate, link_moments
from lissom.fitting.extrapolation import is_far
from lissom.fitting.overshoots import find_overshoot
from lissom.inference.arguments import generator
from lissom.inference.combinations import Combination, Part
from lissom.inference.degrees import residual_df
from lissom.inference.means import LinkedMeans, linked_mean_moments
from lissom.inference.populations import is_typical
from lissom.inference.predictive import on_same_branch, prediction_band
from lissom.student import t_quantiles

SCALES = ("response", "link")
BAND = ("fit", "se", "lower", "upper")


@dataclass(frozen=True)
class Coverage:
    """What an interval is to cover, and how often."""

    kind: str = "confidence"
    level: float = 0.95
    seed: Any = None

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ("confidence", "prediction", "simultaneous"))
        check_level(self.level)

    def pointwise(self, fit: Fit) -> float:
        """The half-width in standard errors: from Student's t if the scale is estimated."""
        return float(self.half_widths(residual_df(fit)))

    def half_widths(self, df: Any) -> Any:
        """In standard errors that have these degrees of freedom."""
        tail = (1 - self.level) / 2
        return -NormalDist().inv_cdf(tail) if np.all(df == np.inf) else t_quantiles(df, tail)

    @single_threaded_blas()
    def simultaneous(self, fit: Fit, combination: Combination | LinkedMeans, se: Floats) -> float:
        """The half-width that holds at all rows at once, by posterior simulation (Ruppert, Wand and Carroll 2003).

        All new levels of a factor share one draw, though each has its own effect. Šidák's rule makes up for that.
        """
        if np.isnan(fit.scale):
            return np.nan
        rng = generator(self.seed)
        errors = combination.largest_errors(se, rng)
        if (df := np.min(combination.df(), initial=residual_df(fit))) < np.inf:
            errors /= np.sqrt(rng.chisquare(df, len(errors)) / df).clip(1e-100)
        each = replace(self, level=self.level ** (1 / max(combination.count_new_groups(), 1)))
        return max(float(np.quantile(errors, each.level)), float(each.half_widths(df)))

    def band(self, fit: Fit, combination: Combination) -> dict[str, Floats]:
        if self.kind == "prediction":
            raise InputError("A term has no prediction interval. Use kind='confidence' or 'simultaneous'.")
        value, se = combination.moments()
        is_pointwise = self.kind == "confidence"
        width = self.half_widths(combination.df()) if is_pointwise else self.simultaneous(fit, combination, se)
        return dict(zip(BAND, (value, se, *self.limits(combination, value, width * se)), strict=True))

    def limits(self, combination: Combination, value: Floats, reach: Floats) -> tuple[Floats, Floats]:
        """`reach` each way, or where a shape bears on the rows, the ends of draws that have that shape."""
        below, above, tail = -reach, reach.copy(), (1 - self.level) / 2
        if self.kind == "confidence":
            for rows, errors in combination.shaped_errors():
                below[rows], above[rows] = np.quantile(errors, [tail, 1 - tail], axis=1)
        elif sizes := [
            np.abs(errors / reach[rows, None].clip(1e-300)).max(0) for rows, errors in combination.shaped_errors()
        ]:
            inner = np.max(sizes, axis=0).argsort()[: round(self.level * len(sizes[0]))]
            for rows, errors in combination.shaped_errors():
                below[rows], above[rows] = errors[:, inner].min(axis=1), errors[:, inner].max(axis=1)
        return value + np.minimum(below, 0), value + np.maximum(above, 0)


def interval_table(selection: Selection, rows: Observations, coverage: Coverage, scale: str) -> dict[str, Floats]:
    """`fit`, `se`, `lower` and `upper` for each input row, and each `class` or `quantile` if there are several."""
    fit, family, width = selection.fit, selection.fit.family, coverage.pointwise(selection.fit)
    if coverage.kind == "prediction":
        band = prediction_band(selection, rows, width)
    else:
        is_joint = scale == "response" and not family.mean_follows_link
        eta, se = linked_mean_moments(selection, rows) if is_joint else link_moments(selection, rows)
        if coverage.kind == "simultaneous":
            errors = LinkedMeans(selection, rows) if is_joint else Combination([Part(selection, rows)], predictor=0)
            width = coverage.simultaneous(fit, errors, se)
        elif selection.terms and not is_joint and is_typical(selection):
            width = coverage.half_widths(Combination([Part(selection, rows)], predictor=0).df())
        reach = width * se
        band = [eta, se, eta - reach, eta + reach]
        if fit.solution.penalty.inequalities and not is_joint and len(rows):
            band[2:] = coverage.limits(Combination([Part(selection, rows)], predictor=0), eta, reach)
        if scale == "response" and family.mean_link.name != "identity":
            band = _on_response_scale(family.mean_link, *band)
    if scale == "response":
        query_means(selection, rows, band[0])
    table = {name: rows.aligned(values).ravel() for name, values in zip(BAND, band, strict=True)}
    if band[0].ndim == 1 or not family.outputs:
        return table
    key, labels = family.outputs
    return {key: np.resize(labels, len(table["fit"]))} | table


def query_means(selection: Selection, rows: Observations, means: Floats) -> None:
    """Warn of predictions that cannot be believed, unless they leave terms out or a far covariate has been named."""
    fit, design = selection.fit, selection.fit.design
    _warn_if_impossible(fit.family, means)
    if not (fit.span and fit.span.is_overshot(means)) or len(selection.terms) < len(design.terms):
        return
    if any(is_far(variable, rows.variables) for variable in design.bounded):
        return

    def predictors(rows: Observations, coefficients: Floats) -> list[Floats]:
        return evaluate(fit, rows, linear_predictors, design.transform.expand(coefficients))

    if found := find_overshoot(fit.span, means, rows, fit.family, design, fit.solution.coefficients, predictors):
        found.warn()


def _warn_if_impossible(family: Family, means: Floats) -> None:
    """A link other than the default may leave the mean's range at new rows, though never at the fitted ones."""
    if family.link.name == family.link_names[0]:
        return
    if (outside := means[abs(means - means.clip(*family.mean_range)) > BOUNDARY]).size:
        warn(
            f"{outside.size:,} of the predicted means, such as {outside[0]:.4g}, are impossible for the {family.name} "
            f"family. The {family.link.name} link allows that at new rows, and {family.link_names[0]} does not."
        )


@np.errstate(all="ignore")
def _on_response_scale(link: Link, eta: Floats, se: Floats, lower: Floats, upper: Floats) -> list[Floats]:
    ends = [link.mean(on_same_branch(link, eta, end)) for end in (lower, upper)]
    return [link.mean(eta), se * np.abs(link.slope(eta)), np.minimum(ends[0], ends[1]), np.maximum(ends[0], ends[1])]
