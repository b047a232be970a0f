"""The value of a syntax tree on data.

A value is a column. A constant is a column of one row, which broadcasts; a Boolean is a factor.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lissom.arrays import Floats
from lissom.data import Column, Columns, Factor, missing_in
from lissom.data.levels import as_numbers, match_levels
from lissom.data.times import in_days, parse_time
from lissom.errors import InputError
from lissom.formula.calendar import AS_DATE, PARTS, as_date, on_one_clock, part_of, type_of
from lissom.formula.functions import (
    ARITHMETIC,
    AS_FACTOR,
    COLUMN_NUMBERS,
    CONSTANTS,
    LOGIC,
    OF_NUMBERS,
    OF_ONE_NUMBER,
    SIGNATURES,
)
from lissom.formula.interactions import interaction, read_separator
from lissom.formula.intervals import Cut
from lissom.formula.learning import Taught, scaled
from lissom.formula.nodes import Call, Chain, Mistake, Name, Node, Number, Prefix, Text, Truth, entries


def evaluate(node: Node, columns: Columns) -> Column:
    """The value of a checked tree. The caller silences floating-point warnings."""
    match node:
        case Name(name=name):
            return np.array([CONSTANTS[name]]) if name in CONSTANTS and name not in columns else columns[name]
        case Number(value=number):
            return np.array([number])
        case Truth(value=truth):
            return Factor.of_booleans(np.array([truth]))
        case Text(value=text):
            return Factor(np.zeros(1, np.int32), (text,))
        case Prefix(operator="(", operand=operand):
            return evaluate(operand, columns)
        case Prefix(operator=operator, operand=operand):
            numbers = _numbers(evaluate(operand, columns), operand)
            if operator == "!":
                return Factor.of_booleans(numbers == 0, np.isnan(numbers))
            return -numbers if operator == "-" else numbers
        case Chain(first=first, links=links):
            value = evaluate(first, columns)
            for operator, operand in links:
                value = _operate(operator, value, first, operand, columns)
            return value
    assert isinstance(node, Call)
    if node.function == "interaction":
        factors = [_factor(for_each_row(part, columns), part, columns) for part in node.arguments]
        return interaction(factors, read_separator(node))
    arguments = node.bind(*SIGNATURES[node.function])
    if node.function in OF_NUMBERS:
        nodes = list(arguments.values())
        values = _operands([evaluate(each, columns) for each in nodes], nodes, columns)
        return OF_NUMBERS[node.function](**dict(zip(arguments, values, strict=True)))
    return _call(node, arguments, columns)


def for_each_row(node: Node, columns: Columns) -> Column:
    """Its value, with a constant repeated."""
    value = evaluate(node, columns)
    return value if len(value) == columns.n_rows else value[np.zeros(columns.n_rows, np.intp)]


def _operate(operator: str, left: Column, left_node: Node, right_node: Node, columns: Columns) -> Column:
    if operator == "%in%":
        if type_of(left_node, columns).is_time:
            matches = [_operate("==", left, left_node, entry, columns) for entry in entries(right_node)]
            hits = sum(_numbers(match, left_node) for match in matches)
            return Factor.of_booleans(np.greater(hits, 0), np.isnan(hits))
        codes = _factor(left, left_node, columns).recode(read_levels(right_node))
        return Factor.of_booleans(codes >= 0, codes == -1)
    right = evaluate(right_node, columns)
    if operator in ("==", "!=") and (_is_text(left) or _is_text(right)):
        compares_dates = _is_date_for(right_node, left) or _is_date_for(left_node, right)
        if not compares_dates:
            a, b = _factor(left, left_node, columns), _factor(right, right_node, columns)
            a, b = (b, a) if isinstance(left_node, Text | Number) else (a, b)  # a literal's level is the one to match
            codes = a.recode(b.levels)
            return Factor.of_booleans(LOGIC[operator](codes, b.codes), (codes == -1) | (b.codes == -1))
    x, y = _operands([left, right], [left_node, right_node], columns)
    if operator in ARITHMETIC:
        return np.square(x) if operator == "^" and right_node == Number(0, 2) else ARITHMETIC[operator](x, y)
    _check_comparable(left_node, right_node, columns)
    _check_comparable(right_node, left_node, columns)
    missing = np.isnan(x) | np.isnan(y)
    if operator in ("&", "|"):  # one known side may settle it, as in is.na(x) | x > 5
        missing &= ~((x == 0) | (y == 0) if operator == "&" else (abs(x) > 0) | (abs(y) > 0))
    return Factor.of_booleans(LOGIC[operator](x, y), missing)


def _check_comparable(side: Node, literal: Node, columns: Columns) -> None:
    """A number may count days from 1970, or from 1900 as in a spreadsheet, or be a year."""
    kind = type_of(side, columns).kind
    if kind == "dates" and isinstance(literal, Number):
        raise InputError(f"{side} holds dates, but is compared with the number {literal}. Write it as '2024-01-31'.")
    is_plain = kind == "numbers" and isinstance(side, Name) and side.name in columns
    if is_plain and type_of(literal, columns).kind == "dates" and not missing_in(evaluate(side, columns)).all():
        raise InputError(f"{side} holds numbers, but is compared with the date {literal}. Convert it to dates.")


def _call(call: Call, arguments: dict[str, Node], columns: Columns) -> Column:
    """A function of one column, `x`. Any other arguments are written out."""
    function, x = call.function, arguments["x"]
    if function == "col":
        if COLUMN_NUMBERS not in columns and columns.n_rows:  # without rows, a column shows no width
            raise InputError(f"col() numbers the columns of a matrix, but {x} is not one.")
        return columns.values.get(COLUMN_NUMBERS, np.empty(0))
    value, lesson = evaluate(x, columns), call.lesson if isinstance(call, Taught) else ()
    if function in AS_FACTOR:
        return _arranged(_factor(value, x, columns), function, arguments)
    if function in AS_DATE:
        return as_date(function, value, x, columns)
    if function in PARTS:
        return part_of(function, value, x, columns, tz.value if isinstance(tz := arguments.get("tz"), Text) else None)
    match function:
        case "I":
            return value
        case "is.na":
            return Factor.of_booleans(missing_in(value))
        case "scale":
            return scaled(_numbers(value, x), arguments, lesson)
        case "cut":
            return Cut.of(arguments).apply(_numbers(value, x), lesson[:2])
        case "as.numeric":
            if isinstance(value, Factor) and (spelled := as_numbers(value.levels)) is not None:
                return value.lookup(spelled)
            return _numbers(value, x)
    return OF_ONE_NUMBER[function](_numbers(value, x))


def _arranged(factor: Factor, function: str, arguments: dict[str, Node]) -> Factor:
    """With its levels in the order that the call states. A reference comes first even where no row has it."""
    order = "ordered" if function.endswith("ordered") else factor.order
    if "levels" in arguments:
        levels = read_levels(arguments["levels"])
    elif "ref" in arguments:
        [place] = match_levels(reference := read_levels(arguments["ref"]), factor.levels)
        levels = tuple(dict.fromkeys([reference[0] if place < 0 else factor.levels[place], *factor.levels]))
    else:
        return replace(factor, order=order)
    return Factor(np.maximum(factor.recode(levels), -1), levels, "ordered" if function == "ordered" else "declared")


def _is_text(value: Column) -> bool:
    return isinstance(value, Factor) and not value.is_boolean


def _is_date_for(node: Node, other: Column) -> bool:
    """Text such as "2024-03-01" is a date beside numbers, and a level beside a factor."""
    return not isinstance(other, Factor) and _days(node) is not None


def _operands(values: Sequence[Column], nodes: Sequence[Node], columns: Columns) -> list[Floats]:
    numbers = list(map(_numbers, values, nodes))
    return on_one_clock(numbers, nodes, columns) if columns.dates else numbers


def _numbers(value: Column, node: Node) -> Floats:
    if not isinstance(value, Factor):
        return value
    if value.is_boolean or not value.levels:
        return value.lookup([0.0, 1.0])
    if (days := _days(node)) is not None:
        return days
    examples = ", ".join(map(repr, value.levels[:3]))
    raise InputError(
        f"{node} holds text or categories ({examples}), where numbers are needed. "
        "Convert it to numbers, use it as a factor, or compare it with ==."
    )


def _days(node: Node) -> Floats | None:
    """The day number of a literal such as "2024-03-01"."""
    time = parse_time(node.value) if isinstance(node, Text) else None
    return None if time is None else np.array([in_days(time)])


def _factor(value: Column, node: Node, columns: Columns) -> Factor:
    if isinstance(value, Factor):
        return value
    if (held := type_of(node, columns)).is_time:
        return Factor.of_times(value, held)
    if ((abs(value) >= 2**53) & np.isfinite(value)).any():
        raise InputError(f"{node} holds numbers beyond 2^53, where neighbouring codes merge. Store them as text.")
    return Factor.of_numbers(value)


def read_levels(vector: Node) -> tuple[str, ...]:
    """The labels in a vector such as c("low", "high")."""
    labels = []
    for entry in entries(vector):
        literal = entry.operand if isinstance(entry, Prefix) and entry.operator == "-" else entry
        if not (isinstance(literal, Number) or isinstance(entry, Text | Truth)):
            raise Mistake('Expected a list of levels, such as c("low", "high") or c(1, 2).', entry.position)
        value = evaluate(entry, Columns({}, 1))
        factor = value if isinstance(value, Factor) else Factor.of_numbers(value)
        labels.append(factor.levels[factor.codes[0]])
    return tuple(dict.fromkeys(labels))
