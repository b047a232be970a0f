"""A variable of a model: a column, or an expression in columns."""

from dataclasses import dataclass, field, replace

import numpy as np

from lissom.arrays import Booleans
from lissom.cached import cached_property
from lissom.data import Column, Columns, Factor, missing_in, number_label
from lissom.data.columns import is_matrix
from lissom.data.identifiers import Identifier
from lissom.data.matrix_columns import ONLY_IN_SMOOTHS, Smoothed, long_form, width_of
from lissom.errors import InputError, RowError
from lissom.formula.calendar import AS_DATE
from lissom.formula.checks import check_expression, columns_in
from lissom.formula.evaluation import for_each_row
from lissom.formula.functions import COLUMN_NUMBERS
from lissom.formula.learning import Taught, learning_calls
from lissom.formula.literals import read_flag
from lissom.formula.nodes import Call, Mistake, Name, Node, walk, without_parentheses
from lissom.formula.options import read_integer
from lissom.formula.splines import Spline


@dataclass(frozen=True)
class Expression:
    """`text` is its label. The value of poly(a, d) or ns(a) is that of a, which later fields expand."""

    text: str
    columns: tuple[str, ...]
    is_column: bool
    tree: Node = field(compare=False, repr=False)
    degree: int | None = None
    raw: bool = False
    spline: Spline | None = None

    def __str__(self) -> str:
        return self.text

    @property
    def is_expanded(self) -> bool:
        return bool(self.degree or self.spline)

    @property
    def converts_to_dates(self) -> bool:
        return isinstance(self.tree, Call) and self.tree.function in AS_DATE

    @cached_property
    def learns(self) -> bool:
        """Whether its values depend on the rows that the model is fitted to."""
        return not self.is_column and bool(learning_calls(self.tree))

    @cached_property
    def is_ready(self) -> bool:
        """Whether it has learned all that it needs to be evaluated."""
        return not self.learns or all(isinstance(call, Taught) for call in learning_calls(self.tree))

    @cached_property
    def guarded(self) -> frozenset[str]:
        """The columns that it asks is.na() about, and so may have a value without."""
        tests = (node for node, _ in walk(self.tree) if isinstance(node, Call) and node.function == "is.na")
        return frozenset(name for test in tests for name in columns_in(test))

    def evaluate(self, columns: Columns) -> Column:
        """One value a row, which is missing exactly where a column that it uses, and has not `guarded`, is missing."""
        if self.is_column and self.text in columns.values and not is_matrix(columns.values[self.text]):
            return columns.values[self.text]
        inputs = {name: columns[name] for name in self.columns if name in columns}
        if any(map(is_matrix, inputs.values())):
            return self._evaluate_entries(columns, list(inputs))
        missing = _missing_inputs(inputs, self.guarded, columns.n_rows)
        with np.errstate(all="ignore"):
            value = for_each_row(self.tree, columns)
        gaps = missing_in(value)
        if (undefined := gaps & ~missing).any():
            row = int(undefined.argmax())
            where = " and ".join(f"{name} = {_show(column, row)}" for name, column in inputs.items())
            raise RowError(
                f"{self.text} is undefined{' where ' if where else ''}{where} ({undefined.sum():,} of "
                f"{columns.n_rows:,} rows). Change the expression, or remove those rows.",
                row,
            )
        if not (missing & ~gaps).any():  # a gap can get lost, as in NaN^0
            return value
        if isinstance(value, Factor):
            return replace(value, codes=np.where(missing, -1, value.codes))
        return np.where(missing, np.nan, value)

    def in_smooth(self) -> "Expression":
        """The same, but free to read matrices."""
        return replace(self, columns=tuple(n if isinstance(n, Identifier) else Smoothed(n) for n in self.columns))

    def _evaluate_entries(self, columns: Columns, names: list[str]) -> Column:
        for name in (name for name in names if is_matrix(columns[name]) and not isinstance(name, Smoothed)):
            raise InputError(f"Column {name!r} holds several numbers in each row. {ONLY_IN_SMOOTHS}")
        if self.is_column:
            return columns[self.text]
        entries, width = long_form(columns, names), width_of(columns, names)
        numbers = np.tile(np.arange(1.0, width + 1), columns.n_rows)
        try:
            value = self.evaluate(replace(entries, values=entries.values | {COLUMN_NUMBERS: numbers}))
        except RowError as error:
            raise RowError(str(error), error.row // width) from None
        if isinstance(value, Factor) and not value.is_boolean:
            raise InputError(
                f"{self.text} would be a matrix of levels, which is not supported. A matrix holds numbers."
            )
        return (value.lookup([0.0, 1.0]) if isinstance(value, Factor) else value).reshape(columns.n_rows, width)


def read_expression(node: Node, *, may_be_constant: bool = False) -> Expression:
    node = without_parentheses(node)
    check_expression(node)
    columns = tuple(dict.fromkeys(columns_in(node)))
    if not columns and not may_be_constant:
        message = f"{node} uses no column. Write a column's name bare, or in `back-quotes` if it has spaces or symbols."
        raise Mistake(message, node.position)
    return Expression(node.name if isinstance(node, Name) else str(node), columns, isinstance(node, Name), node)


def read_polynomial(call: Call) -> Expression:
    arguments = call.bind(("x", "degree", "raw"))
    variable = read_expression(arguments["x"])
    degree = read_integer(arguments["degree"], "degree", 1) if "degree" in arguments else 1
    raw = read_flag(arguments, "raw", default=False)
    return Expression(str(call), variable.columns, False, variable.tree, degree, raw)


def read_spline(call: Call) -> Expression:
    spline, argument = Spline.of(call)
    variable = read_expression(argument)
    return Expression(str(call), variable.columns, False, variable.tree, spline=spline)


def _missing_inputs(inputs: dict[str, Column], guarded: frozenset[str], n_rows: int) -> Booleans:
    """The rows with a missing input. Infinities are refused here, because 1/x or x > 0 would hide them."""
    missing = np.zeros(n_rows, bool)
    for name, column in inputs.items():
        if isinstance(column, Factor) or not np.isfinite(column).all():
            missing |= name not in guarded and missing_in(column)
            if not isinstance(column, Factor) and np.isinf(column).any():
                message = f"Column {name!r} holds an infinite value (inf). Remove it, or mark it as missing."
                raise RowError(message, int(np.isinf(column).argmax()))
    return missing


def _show(column: Column, row: int) -> str:
    if missing_in(column)[row]:
        return "NA"
    return repr(column.levels[column.codes[row]]) if isinstance(column, Factor) else number_label(column[row])
