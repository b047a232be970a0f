"""A multiplicative model as a tariff: a factor for each level or band of each term."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import Partitions
from lissom.data import Columns, Factor, days_to_dates, number_label, to_column
from lissom.design import Observations, Term
from lissom.design.variables import MISSING_LEVEL, Numeric, Variable
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError, unknown_name
from lissom.fitting import Fit, Selection, evaluate, link_moments
from lissom.formula.inversion import Branch
from lissom.inference.arguments import check_count
from lissom.inference.combinations import Combination, Part
from lissom.inference.groups import GroupSums, group_rows
from lissom.inference.intervals import Coverage
from lissom.inference.labels import column_behind, variable_label
from lissom.inference.populations import degrees_of
from lissom.inference.sampling import sample_rows

BASE = "(base)"
_MULTIPLICATIVE = ("log", "logit", "cloglog")
_USUAL_BANDS = 10
_SAMPLE = 100_000  # rows, from which default bands are chosen


@dataclass(frozen=True, eq=False)
class _Bands:
    """A numeric variable's bands. Band j runs from `cuts[j - 1]` up to, but not including, `cuts[j]`."""

    variable: Numeric
    branch: Branch | None  # if set, the cuts are in the units of its column
    cuts: Floats
    are_values: bool = False  # each cut is one of the few values that the variable takes

    def of(self, variables: Columns) -> Floats:
        values, cuts = self.variable.read(variables), self.cuts
        if self.branch:
            sign = np.sign(self.branch.points[-1] - self.branch.points[0])
            values, cuts = sign * values, np.nan_to_num(sign * self.branch.forward(cuts), nan=-np.inf)
        return np.where(np.isnan(values), np.nan, cuts.searchsorted(values, "right"))

    def labels(self, bands: Floats, means: Floats) -> list[str]:
        return list(map(self._label, bands, self.branch.inverse(means) if self.branch else means))

    def _label(self, band: float, mean: float) -> str:
        if np.isnan(band):
            return MISSING_LEVEL
        low, high = (self._text(self.cuts[j]) if 0 <= j < len(self.cuts) else None for j in (int(band) - 1, int(band)))
        if low and self.are_values and np.isclose(mean, self.cuts[int(band) - 1], rtol=1e-9):
            return low
        return f"[{low}, {high})" if low and high else f">= {low}" if low else f"< {high}" if high else "all"

    def _text(self, value: float) -> str:
        if self.variable.is_date:
            return str(np.datetime_as_string(days_to_dates(np.array(value)), "auto"))
        return number_label(value)


def rating_table(
    fit: Fit, rows: Partitions[Observations], bands: Any, coverage: Coverage, *, with_base: bool
) -> dict[str, Any]:
    """`with_base` adds a first row: the prediction for one unit of exposure at every term's heaviest level."""
    family = fit.family
    if (
        family.link.name not in _MULTIPLICATIVE
        or family.classes
        or (family.n_predictors > 1 and not family.mean_follows_link)
    ):
        raise InputError(
            f"Relativities multiply, which the terms of a {family!r} model do not. Use effect() or contrast() instead."
        )
    terms: dict[str, list[Term]] = {}
    for term in (term for term in fit.design.terms if not term.predictor):
        terms.setdefault(term.shared_label if term.variables else BASE, []).append(term)
    variables = [tuple(dict.fromkeys(own[0].variables)) for own in terms.values()]
    numbers = {v.name: v for own in variables for v in own if isinstance(v, Numeric)}
    if not rows.sum(len):
        raise InputError("The data have no row that the model can predict, and so no weights to rate by.")
    banded = _choose_bands(fit, numbers, sample_rows(rows, _SAMPLE).variables, bands)
    all_cells: Any = rows.sum(_cell_sums, variables, banded, family.link.name == "log")
    parts, base = list[tuple[Any, ...]](), np.zeros(fit.design.transform.size)
    for (label, own), cells in zip(terms.items(), all_cells, strict=True):
        names, points = _describe_cells(cells, banded)
        heaviest = cells.sums[:, 0].argmax()
        effects, reach, at_heaviest = _against_heaviest(Selection(fit, tuple(own)), points, heaviest, coverage)
        base += at_heaviest
        if own[0].variables:
            parts.append(([label] * len(names), names, effects, reach, cells.sums[:, 0]))
    if with_base or not parts:
        used = np.flatnonzero(base)
        [width] = np.atleast_1d(coverage.half_widths(degrees_of(fit, used)(base[None, used])))
        reach = width * np.sqrt(fit.scale * base @ (fit.covariance @ base))
        parts.insert(0, ([BASE], [""], [base @ fit.solution.coefficients], [reach], [all_cells[0].sums[:, 0].sum()]))
    labels, levels, effects, reach, weights = map(np.concatenate, zip(*parts, strict=True))
    with np.errstate(over="ignore"):  # a separated level has no upper limit
        ratios = {"relativity": np.exp(effects), "lower": np.exp(effects - reach), "upper": np.exp(effects + reach)}
    return {"term": labels.astype(object), "level": levels.astype(object), **ratios, "weight": weights}


def _choose_bands(fit: Fit, numbers: dict[str, Numeric], sample: Columns, given: Any) -> dict[str, _Bands]:
    """`given` is a number of bands, or a dict from columns to such numbers or to cuts."""
    branches = {name: column_behind(fit, variable) for name, variable in numbers.items()}
    shown = {name: branch.column if branch else variable_label(fit, name) for name, branch in branches.items()}
    wishes = given if isinstance(given, Mapping) else dict.fromkeys(shown.values(), given)
    if unknown := [name for name in wishes if name not in shown.values()]:
        raise InputError(f"bands: {unknown_name('numeric column', unknown[0], dict.fromkeys(shown.values()))}")
    chosen = {}
    for name, variable in numbers.items():
        wish, branch, values = wishes.get(shown[name]), branches[name], variable.read(sample)
        if values.ndim > 1:
            raise InputError(f"{name!r} is a matrix, so it has no bands. Use effect() for its term.")
        values = values[~np.isnan(values)]
        distinct, in_units = np.unique(values), branch.inverse if branch else np.asarray
        if wish is None and len(distinct) <= _USUAL_BANDS:
            chosen[name] = _Bands(variable, branch, np.sort(in_units(distinct)), are_values=True)
        elif wish is None or not np.ndim(wish):
            check_count("bands", count := _USUAL_BANDS if wish is None else wish, 1)
            quantiles = np.quantile(values, np.linspace(0, 1, min(count, len(distinct)) + 1), method="nearest")
            chosen[name] = _Bands(variable, branch, _rounded_cuts(np.unique(in_units(quantiles))))
        elif isinstance(cuts := to_column(wish, f"bands for {shown[name]}"), Factor) or np.isnan(cuts).any():
            raise InputError(f"bands for {shown[name]!r} must be a number of bands, or the values between them.")
        else:
            chosen[name] = _Bands(variable, branch, np.unique(cuts))
    return chosen


def _rounded_cuts(quantiles: Floats) -> Floats:
    """The inner quantiles, each to as few digits as tell it from its neighbours."""
    gaps = np.minimum(np.diff(quantiles)[:-1], np.diff(quantiles)[1:])
    return np.unique(
        [round(cut, -int(np.floor(np.log10(gap)))) for cut, gap in zip(quantiles[1:-1], gaps, strict=True)]
    )


def _cell_sums(
    rows: Observations, variables: list[tuple[Variable, ...]], banded: dict[str, _Bands], is_exposure: bool
) -> tuple[GroupSums, ...] | None:
    """For each term, each cell's weight, and its weighted sum of each number. A log link's offset is an exposure."""
    if not len(rows):
        return None
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    if is_exposure and rows.offsets[0] is not None:
        weights = weights * np.exp(rows.offsets[0])
    if not weights.all():
        rows, weights = rows.take(weights > 0), weights[weights > 0]
    columns = {v.name: v.column(rows.variables) for own in variables for v in own}
    columns |= {name: bands.of(rows.variables) for name, bands in banded.items()}
    cells = []
    for own in variables:
        keys, groups = group_rows(Columns({v.name: columns[v.name] for v in own}, len(rows)))
        numbers = [weights, *(weights * v.read(rows.variables) for v in own if isinstance(v, Numeric))]
        cells.append(GroupSums(keys, np.array([np.bincount(groups, each) for each in numbers], float).T))
    return tuple(cells)


def _describe_cells(cells: GroupSums, banded: dict[str, _Bands]) -> tuple[list[str], Columns]:
    """Each cell's name, and the point at which it is rated: the weighted mean of its rows."""
    means, labels, points = iter(cells.sums.T[1:] / cells.sums[:, 0]), [], {}
    for name, column in cells.keys.values.items():
        if name in banded:
            points[name] = mean = next(means)
            labels.append(banded[name].labels(np.asarray(column), mean))
        else:
            points[name] = factor = column if isinstance(column, Factor) else Factor.of_numbers(column)
            labels.append([(*factor.levels, MISSING_LEVEL)[code] for code in factor.codes])
    return [" : ".join(parts) for parts in zip(*labels, strict=True)], Columns(points, cells.keys.n_rows)


def _against_heaviest(
    selection: Selection, points: Columns, heaviest: Any, coverage: Coverage
) -> tuple[Floats, Floats, Floats]:
    """Each point's effect less the heaviest's, how far its limits reach, and the heaviest's row of the design."""
    fit, transform = selection.fit, selection.transform
    rows = Observations(selection.completed(points), ())
    matrix = fit.design.layout.matrix(rows.variables.take(slice(heaviest, heaviest + 1)))
    row = transform.reduce(matrix.transpose_times([np.array([float(not k)]) for k in range(fit.family.n_predictors)]))
    effects, se = link_moments(selection, rows)
    covariances = evaluate(fit, rows, linear_predictors, transform.expand(fit.covariance @ row))[0]
    variances = se**2 + se[heaviest] ** 2 - 2 * fit.scale * covariances
    variances[heaviest] = 0
    parts = [Part(selection, rows), Part(selection, rows.take(np.full(len(rows), heaviest)), -1.0)]
    return effects - effects[heaviest], coverage.half_widths(Combination(parts).df()) * np.sqrt(variances.clip(0)), row
