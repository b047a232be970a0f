"""A formula's expressions in SQL. Truth values are written as 1 and 0."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from lissom.data import number_label
from lissom.data.columns import BOOLEAN_LEVELS
from lissom.data.levels import as_part, split_combinations
from lissom.data.times import DATES, NUMBERS, ColumnType, in_days, parse_time
from lissom.design.variables import MISSING_LEVEL, Categorical, Numeric, Variable
from lissom.errors import InputError
from lissom.formula import Expression
from lissom.formula.calendar import PARTS
from lissom.formula.evaluation import read_levels
from lissom.formula.functions import AS_FACTOR, CONSTANTS, SIGNATURES
from lissom.formula.interactions import read_separator
from lissom.formula.intervals import Cut
from lissom.formula.learning import Taught, scaled
from lissom.formula.nodes import Call, Chain, Name, Node, Number, Prefix, Text, Truth, walk, without_parentheses
from lissom.sql import syntax

ROWS = "source"  # the alias of the user's table. SQLite would take an unknown bare name in quotes for text

_AS_GIVEN = ("I", *AS_FACTOR)  # these keep their first argument's values
_FUNCTIONS = {
    **{name: f"{name.upper()}({{x}})" for name in ("exp", "sqrt", "abs", "sign", "floor", "log10", "log2")},
    **{name: f"{name.upper()}({{x}})" for name in ("sin", "cos", "tan", "asin", "acos", "atan", "tanh", "ceiling")},
    "log": "LN({x})",
    "log1p": "LN(1 + {x})",
    "expm1": "(EXP({x}) - 1)",
    "as.numeric": "{x}",
    "pmin": "CASE WHEN {x} < {y} THEN {x} WHEN {x} >= {y} THEN {y} END",
    "pmax": "CASE WHEN {x} > {y} THEN {x} WHEN {x} <= {y} THEN {y} END",
    "ifelse": "CASE WHEN {test} <> 0 THEN {yes} WHEN {test} = 0 THEN {no} END",
}
_ARITHMETIC = {
    **{sign: f"({{x}} {sign} {{y}})" for sign in "+-*/"},
    "^": "POWER({x}, {y})",
    "%%": "({x} - {y} * FLOOR({x} / {y}))",
    "%/%": "FLOOR({x} / {y})",
}
_CONDITIONS = {
    **{sign: f"{{x}} {sign} {{y}}" for sign in ("<", "<=", ">", ">=")},
    "==": "{x} = {y}",
    "!=": "{x} <> {y}",
    "&": "{x} <> 0 AND {y} <> 0",
    **dict.fromkeys(["|", "||"], "{x} <> 0 OR {y} <> 0"),
}
_MOST_DIGITS = 15  # of a level that is computed. Engines differ in the last digit of a logarithm, say
_DAYS_BEFORE_1970 = 719_469  # in the count that `_days` uses


def column(name: str) -> str:
    return f"{ROWS}.{syntax.name(name)}"


def level_literals(factor: Categorical) -> list[str]:
    """What `Translator.variable` equals at each level but the last, if that is the level of missing rows."""
    return _literals(_stated_levels(factor))


def _stated_levels(factor: Categorical) -> tuple[str, ...]:
    return factor.levels[:-1] if factor.levels[-1] == MISSING_LEVEL else factor.levels


def _literals(labels: Collection[str]) -> list[str]:
    if (numbers := _as_numbers(labels)) is None:
        return list(map(syntax.text, labels))
    return list(map(syntax.number, numbers))


@dataclass(frozen=True)
class Translator:
    """`types` are those that the columns had in the fit."""

    types: Mapping[str, ColumnType]

    def variable(self, expression: Expression, variable: Variable) -> str:
        """NULL where a column is, unless the expression asks is.na() about that column."""
        tree = expression.tree
        if isinstance(variable, Numeric) and variable.lags:
            raise InputError(f"{variable.name} is a matrix, so it cannot be written in SQL. Exclude its terms.")
        value = self.levels(tree, _stated_levels(variable)) if isinstance(variable, Categorical) else self.number(tree)
        needed = [name for name in expression.columns if name not in expression.guarded and name not in CONSTANTS]
        return value if expression.is_column else syntax.case(((f"{column(n)} IS NULL", "NULL") for n in needed), value)

    def levels(self, node: Node, labels: Collection[str]) -> str:
        """A factor's values: as numbers if all of its labels spell one, and otherwise as text."""
        node = _as_given(node)
        is_numeric = _as_numbers(labels) is not None
        if isinstance(node, Call) and node.function in ("cut", "interaction"):
            label = self._cut(node) if node.function == "cut" else self._joined(node, labels)
            return _double(f"{label} = 'TRUE'" if _are_truths(labels) else label) if is_numeric else label
        if is_numeric and (isinstance(node, Name) or max(map(len, labels), default=0) <= _MOST_DIGITS):
            return self.number(node)
        if isinstance(node, Name) and self._is_time(node):
            iso = f"({self._iso(node.name)} || ' 00:00:00')"
            times = [syntax.text(f"{parse_time(label):%Y-%m-%d%H:%M:%S}") for label in labels]
            if len(set(times)) < len(times):
                raise _untranslatable(node)
            return _relabelled(f"(SUBSTR({iso}, 1, 10) || SUBSTR({iso}, 12, 8))", times, labels)
        if not isinstance(node, Name):
            raise _untranslatable(node)
        return _varchar(column(node.name))

    def _cut(self, call: Call) -> str:
        """The label of each stretch between breaks, and of each break itself, is the one that cut() gives it."""
        arguments, ends = call.bind(*SIGNATURES["cut"]), call.lesson[:2] if isinstance(call, Taught) else ()
        cut, x = Cut.of(arguments), self.number(arguments["x"])
        breaks = (breaks := cut.breaks_within(ends))[np.isfinite(breaks)]
        probes = np.append(np.column_stack([np.nextafter(breaks, -np.inf), breaks]), np.nextafter(breaks.max(), np.inf))
        factor = cut.apply(probes, ends)
        *labels, last = (syntax.text(factor.levels[code]) if code >= 0 else "NULL" for code in factor.codes)
        tests = (f"{x} {sign} {syntax.number(end)}" for end in breaks for sign in "<=")
        return syntax.case(zip(tests, labels, strict=True), last)

    def _joined(self, call: Call, labels: Collection[str]) -> str:
        separator = read_separator(call)
        if not (by_factor := split_combinations(labels, separator)) or len(by_factor) != len(call.arguments):
            raise _untranslatable(call)
        parts = []
        for argument, found in zip(call.arguments, by_factor, strict=True):
            own = tuple(dict.fromkeys(found))
            shown = [as_part(level, separator) for level in own]
            parts.append(_relabelled(self.levels(argument, own), _literals(own), shown))
        return f"({f' || {syntax.text(separator)} || '.join(parts)})"

    def offset(self, node: Node) -> str:
        """The logarithm of no exposure gives a mean of zero, and not an error."""
        if isinstance(node, Call) and node.function == "log" and len(node.children) == 1:
            return syntax.case([(f"{self.number(node.children[0])} = 0", syntax.number(-1000))], self.number(node))
        return self.number(node)

    def number(self, node: Node) -> str:
        match node := _as_given(node):
            case Name(name=name) if self._is_time(node):
                return _days(*_fields(self._iso(name)))
            case Name(name=name):
                return syntax.number(CONSTANTS[name]) if name in CONSTANTS else _double(column(name))
            case Number(value=value) | Truth(value=value):
                return syntax.number(value)
            case Text(value=text) if time := parse_time(text):
                return syntax.number(in_days(time))
            case Prefix(operator="!", operand=operand):
                return _double(f"{self.number(operand)} = 0")
            case Prefix(operator=operator, operand=operand):
                return f"({operator}{self.number(operand)})"
            case Chain(first=first, links=(*earlier, (operator, last))):
                return self._operation(
                    Chain(node.position, first, tuple(earlier)) if earlier else first, operator, last
                )
            case Call(function=function, arguments=(Name(name=name),), keywords=()) if function in PARTS:
                return _date_part(function, self._iso(name), self.number(node.arguments[0]))
            case Call(function="is.na", children=(tested,)):
                return _double(f"{column(tested.name) if isinstance(tested, Name) else self.number(tested)} IS NULL")
            case Taught(function="scale", lesson=(low, high, *_) as lesson):
                parts, width = node.bind(*SIGNATURES["scale"]), high - low or 1.0
                start, end = scaled(np.array([low, low + width]), parts, lesson)
                return syntax.polynomial(np.array([start, (end - start) / width]), self.number(parts["x"]), low)
            case Call(function=function) if function in _FUNCTIONS:
                arguments = {name: self.number(part) for name, part in node.bind(*SIGNATURES[function]).items()}
                called = _FUNCTIONS[function].format(**arguments)
                return f"({called} / LN({arguments['base']}))" if "base" in arguments else called
        raise _untranslatable(node)

    def _iso(self, name: str) -> str:
        """A column of dates as text."""
        if self.types[name] != DATES:
            raise InputError(
                f"{name!r} holds {self.types[name]}, which engines do not read alike. Convert it to numbers, or to "
                "dates without a zone, and fit again."
            )
        return _varchar(column(name))

    def _is_time(self, node: Node) -> bool:
        return isinstance(node, Name) and self.types.get(node.name, NUMBERS).is_time

    def _text(self, node: Node) -> str | None:
        """The values of a column of text, or None for anything else."""
        if isinstance(node := _as_given(node), Name) and self.types.get(node.name, NUMBERS).kind == "text":
            return _varchar(column(node.name))
        return None

    def _operation(self, left: Node, operator: str, right: Node) -> str:
        if operator in ("==", "!=") and isinstance(left, Text):
            left, right = right, left
        compares_dates = any(self._is_time(part) for part, _ in walk(left))
        if operator == "%in%" or (operator in ("==", "!=") and isinstance(right, Text) and not compares_dates):
            labels = read_levels(right)
            literals = ", ".join(_literals(labels))
            return _double(f"{self.levels(left, labels)} {'NOT IN' if operator == '!=' else 'IN'} ({literals})")
        texts = [self._text(side) for side in (left, right)]
        if any(texts) and not all(texts):
            raise _untranslatable(Chain(left.position, left, ((operator, right),)))
        x, y = texts if all(texts) else (self.number(left), self.number(right))
        if operator in _ARITHMETIC:
            return _ARITHMETIC[operator].format(x=x, y=y)
        return _double(_CONDITIONS[operator].format(x=x, y=y))


def _as_given(node: Node) -> Node:
    node = without_parentheses(node)
    if isinstance(node, Call) and node.function in _AS_GIVEN:
        return _as_given(node.bind(*SIGNATURES[node.function])["x"])
    return node


def _relabelled(subject: str, values: Iterable[str], labels: Iterable[str]) -> str:
    """Text: the label of each known value, and any other value as it is."""
    changes = [(value, text) for value, text in zip(values, map(syntax.text, labels), strict=True) if value != text]
    return syntax.case(changes, _varchar(subject), subject)


def _are_truths(labels: Collection[str]) -> bool:
    return set(labels) <= set(BOOLEAN_LEVELS)


def _as_numbers(labels: Collection[str]) -> list[float] | None:
    """Labels such as "01" are text, since a number would not be written so."""
    if _are_truths(labels):
        return [float(BOOLEAN_LEVELS.index(label)) for label in labels]
    try:
        numbers = list(map(float, labels))
    except ValueError:
        return None
    is_exact = all(
        abs(number) < 2**53 and number_label(number) == label for number, label in zip(numbers, labels, strict=True)
    )
    return numbers if is_exact else None


def _double(value: str) -> str:
    """A condition becomes 1, 0 or NULL."""
    return f"CAST({value} AS DOUBLE PRECISION)"


def _varchar(value: str) -> str:
    return f"CAST({value} AS VARCHAR)"


def _fields(iso: str) -> list[str]:
    """From the year to the second, of text such as 2024-01-31 12:00:00. Engines share no functions of dates."""
    places = ((1, 4), (6, 2), (9, 2), (12, 2), (15, 2), (18, 12))
    fields = [_double(f"NULLIF(SUBSTR({iso}, {start}, {length}), '')") for start, length in places]
    return [*fields[:3], *(f"COALESCE({field}, 0 * {fields[0]})" for field in fields[3:])]


def _date_part(part: str, iso: str, days: str) -> str:
    year, month, _, hour, *_ = _fields(iso)
    return {
        "year": year,
        "month": month,
        "yday": f"(FLOOR({days}) - {_days(year, '1e0', '1e0')} + 1)",
        "weekday": f"({_ARITHMETIC['%%'].format(x=f'(FLOOR({days}) + 3)', y=7)} + 1)",
        "hour": hour,
    }[part]


def _days(year: str, month: str, day: str, hour: str = "0", minute: str = "0", second: str = "0") -> str:
    """Since 1970."""
    # Years are taken to start in March, so that the leap day comes last.
    is_early = _double(f"{month} < 3")
    year, month = f"({year} - {is_early})", f"({month} - 3 + 12 * {is_early})"
    leap_days = f"FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    whole = f"365 * {year} + {leap_days} + FLOOR((153 * {month} + 2) / 5) + {day} - {_DAYS_BEFORE_1970}"
    return f"({whole} + ({hour} * 3600 + {minute} * 60 + {second}) / 86400)"


def _untranslatable(node: Node) -> InputError:
    return InputError(f"{node} cannot be written in SQL. Compute it as a column of the table, and fit to that.")
