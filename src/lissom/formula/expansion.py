"""R's algebra of terms: `+ - : * ^ / %in%` expand to a list of sets of variables.

A term is a bit mask over the variables, which are numbered in order of appearance.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_

from lissom.formula.expressions import Expression, read_expression, read_polynomial, read_spline
from lissom.formula.nodes import Call, Chain, Mistake, Name, Node, Number, Prefix, without_parentheses
from lissom.formula.smooths import SmoothTerm, read_ridge, read_smooth
from lissom.formula.strata import Strata, read_strata

MAX_TERMS = 2_000
MAX_INTERACTION = 32

_MAX_WORK = 200 * MAX_TERMS  # terms formed on the way, repeats included


@dataclass(frozen=True)
class Bar:
    """Random effects in lme4's notation, such as (1 + x | g), not yet expanded."""

    effects: Node
    operator: str
    groups: Node

    @property
    def label(self) -> str:
        return f"({self.effects} {self.operator} {self.groups})"


Variable = Expression | SmoothTerm | Strata | Bar


class Expansion:
    """The right side of a formula: its `terms` in R's order, its `offsets`, and whether it has an `intercept`."""

    def __init__(self, side: Node) -> None:
        self.intercept = True
        self.positions: dict[Variable, int] = {}
        self._bits: dict[tuple[Variable, bool], int] = {}  # the Boolean marks an offset
        self._work = 0
        masks = sorted(self._expand(side, adding=True), key=int.bit_count)
        entries = list(self._bits)
        self.terms: list[tuple[Variable, ...]] = []
        self.offsets: list[Expression] = []
        for mask in masks:
            if mask.bit_count() > MAX_INTERACTION:
                raise Mistake(f"A term joins too many variables; the limit is {MAX_INTERACTION}.", side.position)
            members = [entries[bit] for bit in _set_bits(mask)]
            if len(members) > 1:
                self._check_interaction(members)
            first, is_offset = members[0]
            if is_offset and isinstance(first, Expression):
                self.offsets.append(first)
            else:
                self.terms.append(tuple(variable for variable, _ in members))

    def _check_interaction(self, members: list[tuple[Variable, bool]]) -> None:
        for variable, is_offset in members:
            if is_offset:
                raise Mistake("An offset cannot be part of an interaction.", self.positions[variable])
            if isinstance(variable, Strata):
                message = "strata() cannot be part of an interaction. Write it alone, beside a term such as x:g."
                raise Mistake(message, self.positions[variable])
            if isinstance(variable, Bar):
                raise Mistake(f"{variable.label} cannot be part of an interaction.", self.positions[variable])
            if isinstance(variable, SmoothTerm):
                message = f"{variable.label} cannot be part of an interaction; use by=, as in s(x, by=g), or te()."
                raise Mistake(message, self.positions[variable])

    def _expand(self, node: Node, adding: bool) -> list[int]:
        """`adding` is false under an odd number of minus signs, where 1 removes the intercept and 0 restores it."""
        written = node
        match node := without_parentheses(node):
            case Chain(links=(("|" | "||", _),)) if node is not written:
                pass
            case Number(value=0 | 1):
                self.intercept = adding == bool(node.value)
                return []
            case Prefix(operator="+"):
                return self._expand(node.operand, adding)
            case Prefix(operator="-"):
                self._expand(node.operand, not adding)
                return []
            case Chain(links=(("^", exponent),)):
                return self._power(self._expand(node.first, adding), exponent)
            case Chain():
                terms = self._expand(node.first, adding)
                for operator, operand in node.links:
                    terms = self._combine(operator, terms, operand, adding, node.position)
                return terms
            case Call(function="ridge"):
                return [self._mask(smooth, node) for smooth in read_ridge(node)]
        variable, is_offset = self._read_variable(node)
        return [self._mask(variable, node, is_offset=is_offset)]

    def _mask(self, variable: Variable, node: Node, *, is_offset: bool = False) -> int:
        self.positions.setdefault(variable, node.position)
        if len(self._bits) > MAX_TERMS:
            raise _too_many(node)
        return 1 << self._bits.setdefault((variable, is_offset), len(self._bits))

    def _combine(self, operator: str, left: list[int], operand: Node, adding: bool, position: int) -> list[int]:
        if operator in ("|", "||"):
            raise Mistake("Each random effect needs parentheses and one bar, as in x + (1 + x | g).", position)
        if operator not in ("+", "-", ":", "*", "/", "%in%"):
            raise Mistake(f"{operator!r} is not a formula operator; put the expression inside I().", position)
        right = self._expand(operand, adding != (operator == "-"))
        if operator == "-":
            removed = set(right)
            return [term for term in left if term not in removed]
        if operator == "+":
            return _distinct(left + right, operand)
        if not left or not right:
            raise Mistake(f"{operator!r} needs a term on each side; for arithmetic use I().", operand.position)
        if operator == "/":
            return _distinct(left + self._product([reduce(or_, left)], right, operand), operand)
        if operator == "%in%":
            return self._product(left, [reduce(or_, right)], operand)
        product = self._product(left, right, operand)
        return product if operator == ":" else _distinct(left + right + product, operand)

    def _power(self, base: list[int], exponent: Node) -> list[int]:
        if not (isinstance(exponent, Number) and exponent.value.is_integer() and exponent.value >= 1):
            message = "The power of terms must be a whole number from 1 up; for arithmetic use I()."
            raise Mistake(message, exponent.position)
        terms = base
        for _ in range(min(int(exponent.value), len(base)) - 1):
            terms = self._product(base, terms, exponent)
        return terms

    def _product(self, left: list[int], right: list[int], place: Node) -> list[int]:
        self._work += len(left) * len(right)
        if self._work > _MAX_WORK:
            raise _too_many(place)
        return _distinct([a | b for a in left for b in right], place)

    def _read_variable(self, node: Node) -> tuple[Variable, bool]:
        variable: Variable
        is_offset = False
        match node:
            case Number():
                raise Mistake(f"The number {node} is not a term; for arithmetic use I().", node.position)
            case Call(function="s" | "te" | "ti" | "t2"):
                variable = read_smooth(node)
            case Chain(links=((operator, groups),)):
                variable = Bar(node.first, operator, groups)
            case Call(function="poly"):
                variable = read_polynomial(node)
            case Call(function="strata"):
                variable = read_strata(node)
            case Call(function="ns" | "bs"):
                variable = read_spline(node)
            case Name(name="."):
                variable = Expression(".", (".",), True, node)  # until the data's columns are known
            case Call(function="offset"):
                variable, is_offset = read_expression(node.bind(("object",))["object"], may_be_constant=True), True
            case _:
                variable = read_expression(node)
        return variable, is_offset


def code_by_contrasts(terms: Iterable[tuple[Expression, ...]]) -> list[tuple[bool, ...]]:
    """R's marginality rule: a factor gets contrasts if the rest of its term lies within an earlier term."""
    holders: dict[Expression, int] = {}  # for each variable, a bit mask of the terms so far that contain it
    codings = []
    for index, variables in enumerate(terms):
        masks = [holders.get(variable, 0) for variable in variables]
        codings.append(tuple(bool(reduce(and_, masks[:i] + masks[i + 1 :], -1)) for i in range(len(masks))))
        holders.update((variable, mask | 1 << index) for variable, mask in zip(variables, masks, strict=True))
    return codings


def _distinct(terms: list[int], place: Node) -> list[int]:
    distinct = list(dict.fromkeys(terms))
    if len(distinct) > MAX_TERMS:
        raise _too_many(place)
    return distinct


def _set_bits(mask: int) -> Iterable[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def _too_many(place: Node) -> Mistake:
    return Mistake(f"The formula expands to too many terms; the limit is {MAX_TERMS:,}.", place.position)
