"""The usable rows of a table, with the formula's expressions evaluated."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lissom.arrays import LARGEST_VALUE, Booleans, Floats, Integers
from lissom.data import Column, Columns, Factor
from lissom.data.columns import missing_in
from lissom.data.times import NUMBERS
from lissom.design.specification import Specification
from lissom.errors import InputError
from lissom.families.responses import Part, as_numbers
from lissom.formula import Expression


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

    def aligned(self, values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """`values`, one for each of these rows, spread over the input's rows."""
        if self.kept is None:
            return values
        out = np.full((len(self.kept), *values.shape[1:]), fill, values.dtype)
        out[self.kept] = values
        return out


def observe(columns: Columns, model: Specification, weights: str | None, carry: Sequence[str] = ()) -> Observations:
    """The rows to fit to. Every column of `columns` counts as used: a row that lacks any of them is dropped."""
    weight = None if weights is None else _weights(columns[weights], weights)
    columns, open_ends = _with_open_ends(columns, model)
    columns, kept, missing = _complete_rows(columns, None if weight is None or weight.all() else weight != 0, open_ends)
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
    if isinstance(rows.response, np.ndarray):
        model.family.check_response(rows.response, model.response_label)
    variables = _evaluate(rows.variables, model.variables)
    return replace(rows, variables=variables, kept=kept, missing=missing, n_missing=n_missing)


def observe_covariates(
    columns: Columns, variables: Iterable[Expression], offsets: Sequence[Sequence[Expression]]
) -> Observations:
    """The rows to predict at, given the offset terms of each predictor."""
    columns, kept, _ = _complete_rows(columns, None)
    return Observations(_evaluate(columns, variables), _offsets(columns, offsets), kept=kept)


def _complete_rows(
    columns: Columns, wanted: Booleans | None, exempt: Collection[str] = ()
) -> tuple[Columns, Booleans | None, tuple[tuple[str, int], ...]]:
    kept, missing = wanted, []
    for name, column in columns.values.items():
        if isinstance(column, Factor):
            present = column.codes >= 0
        elif name in exempt or _is_moderate(column):
            continue
        else:
            present = ~missing_in(column)
            _check_size(column[present if wanted is None else present & wanted], f"Column {name!r}")
        if count := int(np.count_nonzero(~present if wanted is None else ~present & wanted)):
            kept = present if kept is None else kept & present
            missing.append((name, count))
    return columns if kept is None else columns.take(kept), kept, tuple(missing)


def _is_moderate(values: Floats) -> bool:
    """One quick pass that most columns pass: nothing missing, infinite or enormous."""
    flat = values.ravel() if values.ndim > 1 else values
    return bool(np.einsum("i,i", flat, flat) < LARGEST_VALUE**2)


def _check_size(values: Floats, subject: str) -> None:
    if _is_moderate(values):
        return
    worst = values.flat[np.abs(values).argmax()]
    if np.isinf(worst):
        raise InputError(f"{subject} holds an infinite value ({worst}). Remove those rows, or mark them as missing.")
    if abs(worst) > LARGEST_VALUE:
        raise InputError(f"{subject} holds {worst:g}, over the limit of {LARGEST_VALUE:g}. Use larger units.")


def _evaluate(columns: Columns, expressions: Iterable[Expression]) -> Columns:
    values = {}
    for expression in expressions:
        values[expression.text] = value = expression.evaluate(columns)
        if not expression.is_column and not isinstance(value, Factor):
            _check_size(value, expression.text)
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
            _check_size(values[values != -np.inf], f"offset({expression})")
            total = values if total is None else total + values
        totals.append(total)
    return tuple(totals)


def _response(columns: Columns, model: Specification, weights: Floats | None) -> tuple[Column, Floats | None]:
    term, parts = model.response, []
    for expression in term.parts:
        parts.append(Part(expression.text, values := expression.evaluate(columns)))
        if not isinstance(values, Factor) and (term.form == "interval2" or not expression.is_column):
            _check_size(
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
