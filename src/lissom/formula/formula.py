"""A whole formula, from its text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from typing import Any

from lissom.cached import cached_property
from lissom.errors import FormulaError
from lissom.formula.expansion import Bar, Expansion, code_by_contrasts
from lissom.formula.expressions import Expression, read_expression
from lissom.formula.nodes import Call, Mistake, Name, Node, Text
from lissom.formula.objects import Objects
from lissom.formula.parser import parse_sides
from lissom.formula.responses import ResponseTerm, read_response
from lissom.formula.smooths import Margin, SmoothTerm
from lissom.formula.strata import Strata

_EXCERPT = 60  # characters shown on each side of a mistake


@dataclass(frozen=True)
class ParametricTerm:
    """A parametric term. `contrasts` says whether each variable, if a factor, drops its first level."""

    variables: tuple[Expression, ...]
    contrasts: tuple[bool, ...]

    @property
    def label(self) -> str:
        return ":".join(variable.text for variable in self.variables)


@dataclass(frozen=True)
class Formula:
    text: str
    response: ResponseTerm | None
    intercept: bool
    terms: tuple[ParametricTerm, ...]
    smooths: tuple[SmoothTerm, ...]
    offsets: tuple[Expression, ...]
    objects: Mapping[str, Any] = field(default_factory=dict, compare=False)  # those that it names
    strata: tuple[Expression, ...] = ()  # factors
    has_baseline: bool = False  # which stands in for the intercept

    def __str__(self) -> str:
        return self.text

    @property
    def expressions(self) -> list[Expression]:
        """All that its right side reads."""
        read = [*(variable for term in self.terms for variable in term.variables), *self.offsets, *self.strata]
        return read + [variable for smooth in self.smooths for variable in (*smooth.variables, smooth.by) if variable]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Those of the right side, in the order in which they are written."""
        expressions = sorted(self.expressions, key=lambda expression: expression.tree.position)
        return tuple(dict.fromkeys(name for expression in expressions for name in expression.columns))


def parse_formula(text: str, objects: Mapping[str, Any] | None = None) -> Formula:
    """Read a formula such as "y ~ a * b + s(x)". The text is never evaluated as Python.

    On the right side, a name in `objects` stands for its value there, and not for a column.
    """
    if not isinstance(text, str):
        raise FormulaError(f"A formula is text such as 'y ~ s(x)', but this is of type {type(text).__name__}.")
    try:
        return _parse(text) if objects is None else _parse_with(text, Objects(objects))
    except Mistake as mistake:
        raise FormulaError(f"{mistake}\n{_point_at(text, mistake.position)}") from None


@lru_cache(maxsize=256)
def _parse(text: str) -> Formula:
    return _read_sides(text, *parse_sides(text))


def _parse_with(text: str, objects: Objects) -> Formula:
    left, right = parse_sides(text)
    return replace(_read_sides(text, left, objects.put_in(right)), objects=objects.used)


def _read_sides(text: str, left: Node | None, right: Node) -> Formula:
    response = None if left is None else read_response(left)
    responses = response.parts if response else ()
    expansion = Expansion(right)
    smooths: tuple[SmoothTerm, ...] = ()
    for first, *_ in expansion.terms:
        if isinstance(first, SmoothTerm | Bar):
            smooths += tuple(s for s in (_read_bar(first) if isinstance(first, Bar) else [first]) if s not in smooths)
    products = [p for term in expansion.terms if (p := tuple(v for v in term if isinstance(v, Expression)))]
    strata = [factor for first, *_ in expansion.terms if isinstance(first, Strata) for factor in first.factors]
    if len(responses) == 1 and (responses[0],) in products:
        raise Mistake(f"The response {responses[0]} is also a term; remove it.", expansion.positions[responses[0]])
    for expression in (each for each in (*responses, *expansion.offsets) if each.learns):
        message = f"{expression} learns from the rows, so it can be neither a response nor an offset. Compute it first."
        raise Mistake(message, expression.tree.position)
    terms = tuple(map(ParametricTerm, products, code_by_contrasts(products)))
    offsets = tuple(expansion.offsets)
    formula = Formula(text, response, expansion.intercept, terms, smooths, offsets, strata=tuple(dict.fromkeys(strata)))
    _check_labels([*responses, *formula.expressions], smooths)
    return formula


def _read_bar(bar: Bar) -> Iterator[SmoothTerm]:
    """As in lme4, a/b gives a term for a and one for a:b, and || gives one for each term on its left."""
    left, right = (_read_sides("", None, side) for side in (bar.effects, bar.groups))
    for side, node, example in (left, bar.effects, "1 + x"), (right, bar.groups, "g or a/b"):
        if side.smooths or side.offsets or side.strata or not (side.terms or (side is left and left.intercept)):
            advice = " For a curve in each group, use s(x, g, bs='fs')." if side.smooths else ""
            raise Mistake(f"This side of a bar takes plain terms, such as {example}.{advice}", node.position)
    parts = [(left.intercept, left.terms)]
    if bar.operator == "||":
        alone = (replace(term, contrasts=(False,) * len(term.variables)) for term in left.terms)
        parts = [(True, ())] * left.intercept + [(False, (term,)) for term in alone]
    for groups, (intercept, terms) in product(right.terms, parts):
        label = f"({' + '.join([str(int(intercept)), *(term.label for term in terms)])} | {groups.label})"
        variables = (*dict.fromkeys(v for term in terms for v in term.variables), _as_factor(groups.variables))
        effects = Formula(label, None, intercept, terms, (), ())
        yield SmoothTerm("s", variables, (Margin(variables, "re"),), None, (False,), None, effects=effects)


def _as_factor(variables: tuple[Expression, ...]) -> Expression:
    trees, position = tuple(variable.tree for variable in variables), variables[0].tree.position
    if len(trees) > 1:
        return read_expression(Call(position, "interaction", trees, ((Name(position, "sep"), Text(position, ":")),)))
    is_factor = isinstance(trees[0], Call) and trees[0].function == "factor"
    return variables[0] if is_factor else read_expression(Call(position, "factor", trees))


def _check_labels(variables: list[Expression], smooths: tuple[SmoothTerm, ...]) -> None:
    """Labels are how users and lissom itself tell variables and smooths apart."""
    by_text: dict[str, Expression] = {}
    for variable in variables:
        if by_text.setdefault(variable.text, variable) != variable:
            raise Mistake(f"{variable} is both a column and an expression; rename the column.", variable.tree.position)
    by_label: dict[object, SmoothTerm] = {}
    for smooth in smooths:
        if by_label.setdefault((smooth.label, smooth.by, *(m.basis for m in smooth.margins)), smooth) is not smooth:
            first = smooth.variables[0]
            message = f"{smooth.label} appears twice with the same basis. Drop one, or write I({first}) in one."
            raise Mistake(message, first.tree.position)


def _point_at(text: str, position: int) -> str:
    start, stop = max(position - _EXCERPT, 0), position + _EXCERPT
    before = "..." * (start > 0) + text[start:position]
    line = re.sub(r"[\s\x00-\x1f]", " ", before + text[position:stop] + "..." * (stop < len(text)))
    return f"    {line}\n    {' ' * len(before)}^"
