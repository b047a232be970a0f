"""Where each term's raw columns lie, and the matrix that they make."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lissom.arrays import Floats
from lissom.bases import Radial
from lissom.cached import cached_property
from lissom.data import Column, Columns, ColumnType, Factor
from lissom.data.times import NUMBERS
from lissom.design.cores import Core
from lissom.design.fields import Field
from lissom.design.indicators import indicated_columns, separating, with_stand_ins
from lissom.design.limits import MOST_RAW_COLUMNS, check_border_size, check_core_size
from lissom.design.margins import learn_smooth
from lissom.design.missing import Filled
from lissom.design.parametric import Parametric, Plain, learn_parametric
from lissom.design.sketches import LevelCounts
from lissom.design.smooth import Smooth
from lissom.design.specification import Specification
from lissom.design.summary import DataSummary
from lissom.design.variables import Categorical, Variable, categorical, check_reference, learn_variable
from lissom.formula.learning import Lesson
from lissom.matrices import RUN, Grouped, ModelMatrix, RunMatrix

# Below this many columns, a random term is quicker as part of the dense core than eliminated level by level.
_FEWEST_GROUPED_COLUMNS = 100
_EVEN_FOR_ONE, _EVEN_FOR_SEVERAL = 200, 300  # columns of all such factors, at which both ways take about as long


class Group(NamedTuple):
    """Smooths of one predictor that share a large factor. Their columns lie together, level by level."""

    predictor: int
    smooths: tuple[Smooth, ...]

    @property
    def n_levels(self) -> int:
        return self.smooths[0].n_random

    @property
    def n_runs(self) -> int:
        return sum(smooth.n_runs for smooth in self.smooths)

    def rows(self, filled: Filled) -> Grouped:
        stride, run = RUN * self.n_runs, 0
        runs = RunMatrix.empty(filled.variables.n_rows, self.n_runs, self.n_levels * stride)
        for smooth in self.smooths:
            filled.fill(smooth, runs, run, RUN * run, stride)
            run += smooth.n_runs
        return Grouped(self.predictor, runs)


@dataclass(frozen=True, eq=False)
class Predictor:
    """One formula's terms. `uncentre` turns the coefficients of the parametric ones into R's."""

    parametric: tuple[Parametric, ...]
    uncentre: Floats
    smooths: tuple[Smooth, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    """`grouped` are the smooths of large factors, whose cross-products are sparse. All other terms form the core."""

    variables: dict[str, Variable]
    response: Categorical | None  # set if the response is a factor
    predictors: tuple[Predictor, ...]
    grouped: tuple[Smooth, ...]
    types: dict[str, ColumnType]  # of the data's columns that the terms and offsets read
    lessons: Mapping[str, Lesson]  # these two as in `Specification`
    indicators: tuple[str, ...]
    separating: tuple[str, ...]  # the variables whose effect of being missing needs a prior to stay finite

    @property
    def smooths(self) -> list[Smooth]:
        return [smooth for predictor in self.predictors for smooth in predictor.smooths]

    @cached_property
    def cores(self) -> tuple[Core, ...]:
        """One for each predictor."""
        return tuple(
            Core.of(
                Plain(tuple(term for term in predictor.parametric if not term.factors)),
                [term for term in predictor.parametric if term.factors],
                [smooth for smooth in predictor.smooths if smooth not in self.grouped],
            )
            for predictor in self.predictors
        )

    @property
    def n_core_columns(self) -> int:
        return sum(core.n_columns for core in self.cores)

    @cached_property
    def groups(self) -> list[Group]:
        """The factor with the most levels comes first, which is the order to eliminate them in."""
        return sorted(_groups(self.predictors, self.grouped.__contains__), key=lambda group: -group.n_levels)

    @cached_property
    def n_runs(self) -> int:
        return sum(core.n_runs for core in self.cores) + sum(group.n_runs for group in self.groups)

    def held_runs(self, n_rows: int) -> int:
        """`n_runs`, or fewer if a matrix of so many rows is held with tables."""
        return sum(core.held_runs(n_rows) for core in self.cores) + sum(group.n_runs for group in self.groups)

    @cached_property
    def gram_size(self) -> int:
        """The number of entries in the raw cross-products."""
        columns = self.n_core_columns
        return columns * (columns + sum(group.n_levels * RUN * group.n_runs for group in self.groups))

    @property
    def is_costly(self) -> bool:
        """Whether a row takes far longer to evaluate than to multiply."""
        return any(s.matrices or any(isinstance(b.columns, Radial) for b in s.bases) for s in self.smooths)

    def filled(self, variables: Columns) -> Filled:
        return Filled.of(self._fillable, variables)

    @cached_property
    def _fillable(self) -> list[Variable]:
        return [v for v in self.variables.values() if isinstance(v, Categorical) or v.source or v.mean is not None]

    def matrix(self, variables: Columns) -> ModelMatrix:
        filled = self.filled(variables)
        return ModelMatrix(tuple(c.rows(filled) for c in self.cores), tuple(g.rows(filled) for g in self.groups))

    def numeric_response(self, response: Column) -> Floats:
        if not isinstance(response, Factor):
            return response
        assert self.response is not None
        return self.response.read(Columns({self.response.name: response}, len(response))).astype(float)

    def centring_sums(self, variables: Columns, matrix: ModelMatrix) -> tuple[Floats, tuple[Any, ...]]:
        """The unweighted sums of the raw columns, and of the margins of each ti(), from which constraints follow."""
        filled = self.filled(variables)
        for smooth in (smooth for smooth in self.smooths if smooth.films):
            smooth.check_inside(filled.complete_for(smooth))
        margins = tuple(s.margin_sums(filled.complete_for(s)) if s.stated.kind == "ti" else () for s in self.smooths)
        ones = np.ones(len(matrix))
        return np.concatenate([core.transpose_times(ones) for core in matrix.cores]), margins


def lay_out(model: Specification, summary: DataSummary) -> Layout:
    model = model.taught(summary.lessons, indicated_columns(model, summary))
    summary = with_stand_ins(model, summary) if summary.absent else summary
    known = {variable.text: learn_variable(variable, summary, model) for variable in model.variables}
    predictors = []
    for index, formula in enumerate(model.fitted_formulas):
        parametric, uncentre = learn_parametric(formula, known, summary)
        smooths = tuple(learn_smooth(stated, index, known, summary, model) for stated in formula.smooths)
        predictors.append(Predictor(tuple(parametric), uncentre, smooths))
    types = {name: summary.types.get(name, NUMBERS) for formula in model.formulas for name in formula.columns}
    types = {name: held for name, held in types.items() if summary.share_missing(name) < 1}
    learned = model.lessons, model.indicators, separating(model, summary)
    layout = Layout(
        known, response_levels(model, summary), tuple(predictors), large_smooths(model, predictors), types, *learned
    )
    _check_size(layout)
    return layout


def large_smooths(model: Specification, predictors: Sequence[Predictor]) -> tuple[Smooth, ...]:
    """Those that are worth keeping out of the core."""
    if model.family.has_baseline:  # risk sets join all the levels
        return ()

    def can_be_grouped(smooth: Smooth) -> bool:
        penalised = not any(smooth.stated.fixed) and 0 not in (smooth.stated.sp or ())
        return (
            (bool(smooth.random) or isinstance(smooth, Field)) and smooth.fills_its_runs and penalised and not smooth.by
        )

    groups = [smooths for _, smooths in _groups(predictors, can_be_grouped)]
    wide = [group for group in groups if sum(s.width for s in group) >= _FEWEST_GROUPED_COLUMNS]
    chosen = tuple(smooth for group in wide for smooth in group)
    others = sum(s.width for predictor in predictors for s in predictor.smooths if s not in chosen)
    return chosen if _is_quicker_sparse(wide, others) else ()


def _is_quicker_sparse(groups: list[tuple[Smooth, ...]], other_columns: int) -> bool:
    """Dense algebra costs the cube of the columns, and sparse algebra an overhead.

    That grows with the other smooths and, if there are several factors, with the coefficients of a level.
    """
    smooths = [smooth for group in groups for smooth in group]
    even = _EVEN_FOR_SEVERAL * sum(s.lanes for s in smooths) ** (1 / 3) if groups[1:] else _EVEN_FOR_ONE
    return sum(s.width for s in smooths) >= max(even, _EVEN_FOR_ONE + min(other_columns, 2 * _EVEN_FOR_ONE))


def _groups(predictors: Sequence[Predictor], is_chosen: Callable[[Smooth], bool]) -> list[Group]:
    members: dict[tuple[int, object], list[Smooth]] = {}
    for index, predictor in enumerate(predictors):
        for smooth in filter(is_chosen, predictor.smooths):
            members.setdefault((index, tuple(factor.name for factor in smooth.random) or smooth), []).append(smooth)
    return [Group(index, tuple(smooths)) for (index, _), smooths in members.items()]


def response_levels(model: Specification, summary: DataSummary) -> Categorical | None:
    if not isinstance(summary.response, LevelCounts):
        return None
    check_reference(model.response.parts[0], summary.response)
    response = categorical(model.response.text, summary.response)
    model.family.response.check_levels(response.name, response.levels)
    return response


def _check_size(layout: Layout) -> None:
    raw, coefficients = 0, sum(len(predictor.uncentre) for predictor in layout.predictors)
    for piece, _, _ in (slot for core in layout.cores for slot in core.slots):
        raw += piece.width
        if isinstance(piece, Smooth):
            coefficients += piece.n_copies * (
                prod(b.to_raw.shape[1] for b in piece.bases) if piece.bases else piece.lanes
            )
            check_core_size(coefficients, piece.label)
        if not isinstance(piece, Plain):
            check_core_size(raw, piece.label, MOST_RAW_COLUMNS)
    if layout.grouped:
        check_border_size(layout.gram_size - raw**2, layout.groups[0].smooths[0].label)
