"""A variable of a model: a column, or an expression in columns."""

from dataclasses import dataclass, field, replace

import numpy as np

from lissom.arrays import Booleans
from lissom.data import Column, Columns, Factor, missing_in, number_label
from lissom.data.columns import is_matrix
from lissom.data.matrix_columns import ONLY_IN_SMOOTHS, Smoothed, long_form, width_of
from lissom.errors import InputError
from lissom.formula.checks import check_expression
from lissom.formula.evaluation import evaluate
from lissom.formula.functions import COLUMN_NUMBERS
from lissom.formula.nodes import Call, Mistake, Name, Node, walk, without_parentheses
from lissom.formula.options import read_integer, read_truth


@dataclass(frozen=True)
class Expression:
    """`text` is its label. For poly(a, d), `degree` and `raw` describe the polynomial and the value is that of a."""

    text: str
    columns: tuple[str, ...]
    is_column: bool
    tree: Node = field(compare=False, repr=False)
    degree: int | None = None
    raw: bool = False

    def __str__(self) -> str:
        return self.text

    def evaluate(self, columns: Columns) -> Column:
        """One value a row, which is missing exactly where a column that it uses is missing."""
        if self.is_column and self.text in columns.values and not is_matrix(columns.values[self.text]):
            return columns.values[self.text]
        inputs = {name: columns[name] for name in self.columns if name in columns}
        if any(map(is_matrix, inputs.values())):
            return self._evaluate_entries(columns, list(inputs))
        missing = _missing_inputs(inputs, columns.n_rows)
        with np.errstate(all="ignore"):
            value = evaluate(self.tree, columns)
        if len(value) != columns.n_rows:
            value = value[np.zeros(columns.n_rows, np.intp)]
        gaps = missing_in(value)
        if (undefined := gaps & ~missing).any():
            row = undefined.argmax()
            where = " and ".join(f"{name} = {_show(column, row)}" for name, column in inputs.items())
            raise InputError(
                f"{self.text} is undefined{' where ' if where else ''}{where} ({undefined.sum():,} of "
                f"{columns.n_rows:,} rows). Change the expression, or remove those rows."
            )
        if not (missing & ~gaps).any():  # a gap can get lost, as in NaN^0
            return value
        if isinstance(value, Factor):
            return Factor(np.where(missing, -1, value.codes), value.levels, value.order)
        return np.where(missing, np.nan, value)

    def in_smooth(self) -> "Expression":
        """The same, but free to read matrices."""
        return replace(self, columns=tuple(map(Smoothed, self.columns)))

    def _evaluate_entries(self, columns: Columns, names: list[str]) -> Column:
        for name in (name for name in names if is_matrix(columns[name]) and not isinstance(name, Smoothed)):
            raise InputError(f"Column {name!r} holds several numbers in each row. {ONLY_IN_SMOOTHS}")
        if self.is_column:
            return columns[self.text]
        entries, width = long_form(columns, names), width_of(columns, names)
        numbers = np.tile(np.arange(1.0, width + 1), columns.n_rows)
        value = self.evaluate(replace(entries, values=entries.values | {COLUMN_NUMBERS: numbers}))
        if isinstance(value, Factor) and not value.is_boolean:
            raise InputError(
                f"{self.text} would be a matrix of levels, which is not supported. A matrix holds numbers."
            )
        return (value.lookup([0.0, 1.0]) if isinstance(value, Factor) else value).reshape(columns.n_rows, width)


def read_expression(node: Node, *, may_be_constant: bool = False) -> Expression:
    node = without_parentheses(node)
    check_expression(node)
    columns = tuple(dict.fromkeys(part.name for part, _ in walk(node) if isinstance(part, Name)))
    if not columns and not may_be_constant:
        message = f"{node} uses no column. Write a column's name bare, or in `back-quotes` if it has spaces or symbols."
        raise Mistake(message, node.position)
    return Expression(node.name if isinstance(node, Name) else str(node), columns, isinstance(node, Name), node)


def read_polynomial(call: Call) -> Expression:
    arguments = call.bind(("x", "degree", "raw"))
    variable = read_expression(arguments["x"])
    degree = read_integer(arguments["degree"], "degree", 1) if "degree" in arguments else 1
    raw = "raw" in arguments and read_truth(arguments["raw"], "raw")
    return Expression(str(call), variable.columns, False, variable.tree, degree, raw)


def _missing_inputs(inputs: dict[str, Column], n_rows: int) -> Booleans:
    """The rows with a missing input. Infinities are refused here, because 1/x or x > 0 would hide them."""
    missing = np.zeros(n_rows, bool)
    for name, column in inputs.items():
        if isinstance(column, Factor) or not np.isfinite(column).all():
            missing |= missing_in(column)
            if not isinstance(column, Factor) and np.isinf(column).any():
                raise InputError(f"Column {name!r} holds an infinite value (inf). Remove it, or mark it as missing.")
    return missing


def _show(column: Column, row: np.intp) -> str:
    return repr(column.levels[column.codes[row]]) if isinstance(column, Factor) else number_label(column[row])
