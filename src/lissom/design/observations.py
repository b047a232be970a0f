"""The usable rows of a table, with the formula's expressions evaluated."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lissom.arrays import LARGEST_VALUE, Booleans, Floats, Integers
from lissom.data import Column, Columns, Factor
from lissom.data.columns import is_matrix, missing_in
from lissom.data.times import NUMBERS
from lissom.design.specification import Specification
from lissom.errors import InputError, RowError, name_row
from lissom.families.responses import Part, as_numbers
from lissom.formula import Expression
from lissom.ties import to_whole


@dataclass(frozen=True, eq=False)
class Observations:
    """`variables` are named by their expressions. `carried` are columns that travel with the rows, such as folds."""

    variables: Columns
    offsets: tuple[Floats | None, ...]
    response: Column | None = None
    weights: Floats | None = None
    carried: Columns | None = None
    kept: Booleans | None = None  # which input rows these are, unless they are all of them
    missing: tuple[tuple[str, int], ...] = ()  # missing values by column
    n_missing: int = 0

    def __len__(self) -> int:
        return self.variables.n_rows

    def take(self, rows: slice | Integers | Booleans) -> "Observations":
        """Some of the rows. The result forgets which input rows they were."""
        return Observations(
            self.variables.take(rows),
            tuple(None if offset is None else offset[rows] for offset in self.offsets),
            None if self.response is None else self.response[rows],
            None if self.weights is None else self.weights[rows],
            None if self.carried is None else self.carried.take(rows),
        )

    def name_row(self, row: int) -> str:
        """One of these rows, by its place in the user's data."""
        return name_row(self.variables.first_row + (row if self.kept is None else int(np.flatnonzero(self.kept)[row])))

    def aligned(self, values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """`values`, one for each of these rows, spread over the input's rows."""
        if self.kept is None:
            return values
        out = np.full((len(self.kept), *values.shape[1:]), fill, values.dtype)
        out[self.kept] = values
        return out


def observe(
    columns: Columns,
    model: Specification,
    weights: str | None,
    carry: Sequence[str] = (),
    optional: Collection[str] | None = None,
) -> Observations:
    """The rows to fit to. A row is dropped if it lacks any column that is not `optional`, by default for the model."""
    optional = optional_columns(model) - {weights, *carry} if optional is None else optional
    weight = None if weights is None else _weights(columns[weights], weights)
    columns, open_ends = _with_open_ends(columns, model)
    columns, kept, missing = _complete_rows(
        columns, None if weight is None or weight.all() else weight != 0, optional, open_ends
    )
    n_missing = 0 if kept is None else int(np.count_nonzero(~kept if weight is None else ~kept & (weight != 0)))
    if weight is not None and kept is not None:
        weight = weight[kept]
    response, weight = _response(columns, model, weight)
    offsets = _offsets(columns, [formula.offsets for formula in model.formulas])
    carried = Columns({name: columns[name] for name in carry}, columns.n_rows, columns.types) if carry else None
    rows = Observations(columns, offsets, response, weight, carried)

    if (informative := _informative(rows, model)) is not None:
        rows = rows.take(informative)
        kept = informative if kept is None else replace(rows, kept=kept).aligned(informative, False)
    if isinstance(rows.response, np.ndarray) and not model.family.in_support(rows.response).all():
        rows = replace(rows, response=(rounded := to_whole(rows.response)))
        model.family.check_response(rounded, model.response_label)
    variables = _evaluate(rows.variables, model.variables, keeps_missing=model.keeps_missing)
    return replace(rows, variables=variables, kept=kept, missing=missing, n_missing=n_missing)


def observe_covariates(
    columns: Columns,
    variables: Sequence[Expression],
    offsets: Sequence[Sequence[Expression]],
    *,
    keeps_missing: bool = False,
) -> Observations:
    """The rows to predict at, given the offset terms of each predictor."""
    optional = _optional(variables, [each for own in offsets for each in own], keeps_missing=keeps_missing)
    columns, kept, _ = _complete_rows(columns, None, optional)
    try:
        values = _evaluate(columns, variables, keeps_missing=keeps_missing)
        return Observations(values, _offsets(columns, offsets), kept=kept)
    except RowError as error:
        raise error.among(kept) from None


def optional_columns(model: Specification) -> set[str]:
    """Those that a row may lack, and still be fitted."""
    others = [*model.response.parts, *(offset for formula in model.formulas for offset in formula.offsets)]
    return _optional(model.variables, others, keeps_missing=model.keeps_missing)


def with_derived(rows: Observations, model: Specification) -> Observations:
    """With the variables that had to wait for what the model learned."""
    if not model.derived:
        return rows
    values = {name: expression.evaluate(rows.variables) for name, expression in model.derived.items()}
    return replace(rows, variables=replace(rows.variables, values=rows.variables.values | values))


def _optional(variables: Sequence[Expression], others: Sequence[Expression], *, keeps_missing: bool) -> set[str]:
    """`others`, such as offsets, have no way to stand in for a missing value."""
    expressions = [*variables, *others]
    if not keeps_missing and not any(expression.guarded for expression in expressions):
        return set()
    needed = {name for e in (others if keeps_missing else expressions) for name in e.columns if name not in e.guarded}
    return {name for expression in expressions for name in expression.columns} - needed


def _complete_rows(
    columns: Columns, wanted: Booleans | None, optional: Collection[str], unchecked: Collection[str] = ()
) -> tuple[Columns, Booleans | None, tuple[tuple[str, int], ...]]:
    """A matrix is never optional, since its smooth would lose all of a row's entries for the lack of one."""
    kept, missing = wanted, []
    for name, column in columns.values.items():
        if not isinstance(column, Factor):
            if name in unchecked or _is_moderate(column):
                continue
            check_size(column if wanted is None else np.where(wanted, column.T, 0).T, f"Column {name!r}")
        if name in optional and not is_matrix(column):
            continue
        present = ~missing_in(column)
        if count := int(np.count_nonzero(~present if wanted is None else ~present & wanted)):
            kept = present if kept is None else kept & present
            missing.append((name, count))
    return columns if kept is None else columns.take(kept), kept, tuple(missing)


def _is_moderate(values: Floats) -> bool:
    """One quick pass that most columns pass: nothing missing, infinite or enormous."""
    flat = values.ravel() if values.ndim > 1 else values
    return bool(np.einsum("i,i", flat, flat) < LARGEST_VALUE**2)


def check_size(values: Floats, subject: str) -> None:
    if _is_moderate(values):
        return
    is_large = np.abs(values) > LARGEST_VALUE
    if is_large.any():
        worst = values[place := np.unravel_index(np.nanargmax(np.abs(values)), values.shape)]
        found = f"{worst:g}, over the limit of {LARGEST_VALUE:g}. Use larger units."
        if np.isinf(worst):
            found = f"an infinite value ({worst}). Remove those rows, or mark them as missing."
        raise RowError(f"{subject} holds {found}", int(place[0]))


def _evaluate(columns: Columns, expressions: Iterable[Expression], *, keeps_missing: bool) -> Columns:
    """With the columns from which variables may yet be derived."""
    values: dict[str, Column] = {}
    for expression in expressions:
        if not expression.is_column and (keeps_missing or expression.learns):
            values |= {name: columns[name] for name in expression.columns if name in columns}
        if expression.is_ready:
            values[expression.text] = value = expression.evaluate(columns)
            if not expression.is_column and not isinstance(value, Factor):
                check_size(value, expression.text)
    types = {name: held for name in columns.values if (held := columns.type_of(name)) != NUMBERS}
    return Columns(values, columns.n_rows, types)


def _weights(column: Column, name: str) -> Floats:
    weights = as_numbers(column, f"The weights column {name!r}")
    if (weights < 0).any():
        raise InputError(f"Weights cannot be negative, but {name!r} holds {np.nanmin(weights):g}.")
    return weights


def _offsets(columns: Columns, offsets: Sequence[Sequence[Expression]]) -> tuple[Floats | None, ...]:
    """Each predictor's total offset. Minus infinity is allowed: it is the logarithm of no exposure."""
    totals: list[Floats | None] = []
    for expressions in offsets:
        total = None
        for expression in expressions:
            values = as_numbers(expression.evaluate(columns), f"offset({expression})")
            check_size(np.where(values == -np.inf, 0, values), f"offset({expression})")
            total = values if total is None else total + values
        totals.append(total)
    return tuple(totals)


def _response(columns: Columns, model: Specification, weights: Floats | None) -> tuple[Column, Floats | None]:
    term, parts = model.response, []
    for expression in term.parts:
        parts.append(Part(expression.text, values := expression.evaluate(columns)))
        if not isinstance(values, Factor) and (term.form == "interval2" or not expression.is_column):
            check_size(
                values[np.isfinite(values)] if term.form == "interval2" else values, f"The response {expression}"
            )
    return model.family.response.read(model.family.name, term.form, parts, weights)


def _with_open_ends(columns: Columns, model: Specification) -> tuple[Columns, set[str]]:
    """The columns in which a gap is the open end of an interval. A row is missing only if both its ends are open."""
    if model.response.form != "interval2":
        return columns, set()
    lower, upper = (as_numbers(end.evaluate(columns), f"The response {end}") for end in model.response.parts)
    known = np.where((lower > -np.inf) | (upper < np.inf), 0.0, np.nan)
    covariates = {name for formula in model.formulas for name in formula.columns}
    values = columns.values | {model.response.text: known}
    return replace(columns, values=values), set(model.response.columns) - covariates


def _informative(rows: Observations, model: Specification) -> Booleans | None:
    """Rows with no trials, or with no exposure and no events, say nothing. None if there are no such rows."""
    informative = None if rows.weights is None or rows.weights.all() else rows.weights > 0
    for formula, offset in zip(model.formulas, rows.offsets, strict=True):
        if offset is not None and (unexposed := offset == -np.inf).any():
            response = rows.response
            if model.family.link.name != "log" or not isinstance(response, np.ndarray) or response[unexposed].any():
                raise InputError(
                    f"offset({' + '.join(map(str, formula.offsets))}) is -inf in {unexposed.sum():,} rows. "
                    "Zero exposure needs the log link and a response of zero; correct or remove those rows."
                )
            informative = ~unexposed if informative is None else informative & ~unexposed
    return informative
