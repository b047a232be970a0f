"""A term as a figure sees it: the variables on its axes, its levels, and tables of its effect."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from textwrap import fill
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.bases import Radial
from lissom.cached import cached_property
from lissom.data import Column, Columns, Factor
from lissom.data.matrix_columns import long_form, width_of
from lissom.design import Observations, Term
from lissom.design.smooth import Smooth
from lissom.design.variables import Categorical, Numeric
from lissom.families.responses import Response
from lissom.fitting import Fit
from lissom.inference import effect_table, term_contribution
from lissom.inference.grids import fitted_cells, free_variables, lag_variables, origin_of
from lissom.inference.labels import column_behind, variable_label
from lissom.plot.axis import Axis

_LONGEST_LABEL = 36
_MOST_POINTS = 200_000


@dataclass(frozen=True, eq=False)
class TermView:
    """`sample` holds some of the fitted rows, if the model has them. `band` are the options of `effect_table`."""

    fit: Fit
    term: Term
    sample: Observations | None
    band: Mapping[str, Any]
    summed: bool = False  # over the lags of its matrices

    @property
    def smooth(self) -> Smooth | None:
        return self.term.source if isinstance(self.term.source, Smooth) else None

    @cached_property
    def multipliers(self) -> tuple[Numeric, ...]:
        """A numeric `by`, or the variable of a random slope. It is held at 1, so that the figure shows the slope."""
        return tuple(v for v in self.term.variables if isinstance(v, Numeric) and v not in free_variables(self.term))

    @cached_property
    def covariates(self) -> tuple[Numeric, ...]:
        lags = lag_variables(self.term) if self.summed else []
        return tuple(v for v in free_variables(self.term) if isinstance(v, Numeric) and v not in lags)

    @cached_property
    def factors(self) -> tuple[Categorical, ...]:
        """Those whose levels this one term spans. Each combination of their levels is a numbered cell."""
        return tuple(v for v in free_variables(self.term) if isinstance(v, Categorical))

    @property
    def origin(self) -> float:
        """A slope is drawn from its variable's mean. From zero, which may be far off, its band would hide it."""
        slopes = () if isinstance(source := self.term.source, Smooth) else source.slopes
        return slopes[0].centre if len(slopes) == 1 and slopes[0].polynomials is None else 0.0

    @property
    def n_cells(self) -> int:
        return prod(len(factor.levels) for factor in self.factors)

    @cached_property
    def cells(self) -> Integers:
        """Those worth showing: of a random term, the ones that have rows."""
        is_random = self.smooth and self.smooth.random and self.factors == self.smooth.random
        return fitted_cells(self.fit, self.term) if is_random else np.arange(self.n_cells)

    def has_residuals(self, asked: bool | None) -> bool:
        """Unless they are `asked` for, only a continuous, uncensored response has partial residuals."""
        family = self.fit.family
        is_plain = not (
            self.factors or self.multipliers or self.term.predictor or (self.smooth and self.smooth.matrices)
        )
        # The working residuals of a skewed family's location lean against its skew, which would mislead.
        is_continuous = family.response == Response() and not family.discrete and family.mean_follows_link
        return is_plain and (is_continuous if asked is None else asked)

    @property
    def factor_label(self) -> str:
        if self.smooth and self.smooth.stated.effects:
            return shortened(self.smooth.stated.label.rpartition(" | ")[2][:-1])
        return shortened(":".join(factor.name for factor in self.factors))

    def axis(self, covariate: Numeric) -> Axis:
        if branch := column_behind(self.fit, covariate):
            return Axis(shortened(branch.column), covariate.is_date, covariate.name.startswith("log"), branch.inverse)
        return Axis(shortened(variable_label(self.fit, covariate.name)), covariate.is_date, is_logged=False)

    def cell_label(self, cell: int) -> str:
        return ":".join(factor.levels[code[0]] for factor, code in self._codes(np.array([cell])))

    @property
    def title(self) -> str:
        label, note = shortened(self.term.label), "from the mean" if self.origin else ""
        if self.smooth:
            note = f"edf {self.fit.solution.edf[self.term.indices].sum():,.1f}"
        if origin_of(self.fit, self.term, None):
            note = "summed over lags, from the mean" if self.summed else f"{note}, from the mean"
        separator = ", " if len(f"{label}, {note}") <= _LONGEST_LABEL else "\n"
        return label + separator + note if note else label

    @property
    def quantity(self) -> str:
        """What the effect is measured in."""
        family, response = self.fit.family, shortened(self.fit.model.response_label, 20)
        predictor = family.predictor_labels[self.term.predictor]
        if family.predictor_names[self.term.predictor] == "mu":
            predictor = response if family.link.name == "identity" else f"{family.link.name}({response})"
        if self.multipliers:
            return shortened(f"{predictor} per unit of {':'.join(v.name for v in self.multipliers)}")
        return fill(shortened(f"effect on {predictor}", 60), _LONGEST_LABEL)

    @cached_property
    def rows(self) -> Observations | None:
        """The sampled rows that the term applies to."""
        if self.sample is None:
            return None
        variables = self.sample.variables
        left_out = [number.lacking(variables) for number in self.term.variables if isinstance(number, Numeric)]
        if self.smooth and (by := self.smooth.by):
            left_out.append(by.read(variables) != by.levels.index(str(self.term.level)))
        return self.sample.take(~np.any(left_out, axis=0)) if np.any(left_out) else self.sample

    @cached_property
    def points(self) -> Floats | None:
        """Where the data lie, with a column for each covariate. A loaded radial surface knows by its knots."""
        if self.rows is not None:
            names, variables = [variable.name for variable in self.covariates], self.rows.variables
            entries = long_form(
                variables.take(slice(None, None, 1 + len(self.rows) * width_of(variables, names) // _MOST_POINTS)),
                names,
            )
            return np.column_stack([variable.read(entries) for variable in self.covariates])
        bases = self.smooth.bases if self.smooth and len(self.covariates) > 1 else ()
        return bases[0].columns.sites if len(bases) == 1 and isinstance(bases[0].columns, Radial) else None

    def table(self, points: Floats, cells: Integers) -> dict[str, Floats]:
        """`fit`, `lower` and `upper`, each with a row for each cell and a column for each point."""
        at: dict[str, Column] = {v.name: np.tile(points[:, j], len(cells)) for j, v in enumerate(self.covariates)}
        at |= {f.name: Factor(codes.repeat(len(points)), f.levels) for f, codes in self._codes(cells)}
        rows = Columns(at, len(points) * len(cells), self.fit.design.layout.types)
        origin = {variable.name: self.origin for variable in self.covariates if self.origin}
        origin |= origin_of(self.fit, self.term, None)
        table: dict[str, Any] = effect_table(self.fit, self.term, rows, origin=origin, summed=self.summed, **self.band)
        return {name: table[name].reshape(len(cells), len(points)) for name in ("fit", "lower", "upper")}

    def contributions(self, rows: Observations) -> Floats:
        """The heights of the curve or surface at these rows."""
        if self.origin:
            moved = {variable.name: variable.read(rows.variables) - self.origin for variable in self.covariates}
            rows = replace(rows, variables=Columns(rows.variables.values | moved, len(rows)))
        return term_contribution(self.fit, self.term, rows)

    def _codes(self, cells: Integers) -> list[tuple[Categorical, Integers]]:
        if not self.factors:
            return []
        codes = np.unravel_index(cells, [len(factor.levels) for factor in self.factors])
        return [(factor, code.astype(np.int32)) for factor, code in zip(self.factors, codes, strict=True)]


def spread(count: int, most: int) -> Integers:
    """All whole numbers below `count`, or `most` evenly spaced ones."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def shortened(text: str, length: int = _LONGEST_LABEL) -> str:
    """On one line, and cut in the middle, since labels tend to differ at their ends."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length // 2]}…{text[len(text) - (length - 1) // 2 :]}"
