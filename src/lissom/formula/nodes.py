"""The syntax tree of a formula, and its text as R would print it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

from lissom.errors import FormulaError

TRUTH_WORDS = {"TRUE": True, "True": True, "FALSE": False, "False": False}
LONGEST_VECTOR = 10_000

_TIGHT_OPERATORS = {"^", "/", ":", "%%", "%/%"}


class Mistake(FormulaError):
    """A fault at one character of a formula. `parse_formula` adds the formula and the caret."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position


@dataclass(frozen=True)
class Node:
    position: int = field(compare=False)

    @property
    def children(self) -> tuple["Node", ...]:
        return ()

    def mapped(self, change: Callable[["Node"], "Node"]) -> Self:
        """With `change` of each child in its place."""
        return self


@dataclass(frozen=True)
class Name(Node):
    name: str

    def __str__(self) -> str:
        return self.name if is_plain_name(self.name) and self.name not in TRUTH_WORDS else _quote(self.name, "`")


@dataclass(frozen=True)
class Number(Node):
    value: float

    def __str__(self) -> str:
        """The shorter of the fixed and the scientific form."""
        digits = Decimal(repr(self.value)).normalize()
        mantissa, exponent = f"{digits:e}".split("e")
        return min(f"{digits:f}", f"{mantissa}e{int(exponent):+03}", key=len)


@dataclass(frozen=True)
class Truth(Node):
    value: bool

    def __str__(self) -> str:
        return str(self.value).upper()


@dataclass(frozen=True)
class Text(Node):
    value: str

    def __str__(self) -> str:
        return _quote(self.value, '"')


@dataclass(frozen=True)
class Object(Node):
    """A value from `objects` that cannot be written out in a formula."""

    name: str
    value: Any = field(compare=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Prefix(Node):
    """A sign or "!" before its operand, or "(" for parentheses round it."""

    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)

    def mapped(self, change: Callable[[Node], Node]) -> Self:
        return replace(self, operand=change(self.operand))

    def __str__(self) -> str:
        return f"({self.operand})" if self.operator == "(" else f"{self.operator}{self.operand}"


@dataclass(frozen=True)
class Chain(Node):
    """Operators of equal precedence, applied from the left. It is flat, so a long sum is not a deep tree."""

    first: Node
    links: tuple[tuple[str, Node], ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.first, *(operand for _, operand in self.links))

    def mapped(self, change: Callable[[Node], Node]) -> Self:
        return replace(self, first=change(self.first), links=tuple((sign, change(node)) for sign, node in self.links))

    def __str__(self) -> str:
        links = (f"{sign}{node}" if sign in _TIGHT_OPERATORS else f" {sign} {node}" for sign, node in self.links)
        return f"{self.first}{''.join(links)}"


@dataclass(frozen=True)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[Name, Node], ...] = ()

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.arguments, *(value for _, value in self.keywords))

    def mapped(self, change: Callable[[Node], Node]) -> Self:
        keywords = tuple((key, change(value)) for key, value in self.keywords)
        return replace(self, arguments=tuple(map(change, self.arguments)), keywords=keywords)

    def __str__(self) -> str:
        parts = [*map(str, self.arguments), *(f"{key} = {value}" for key, value in self.keywords)]
        return f"{self.function}({', '.join(parts)})"

    def bind(self, parameters: tuple[str, ...], required: int = 1) -> dict[str, Node]:
        """The arguments by name. As in R, those without a name fill the parameters that remain."""
        usage = f"{self.function}({', '.join(parameters)})"
        bound = {key.name: value for key, value in self.keywords}
        for key, _ in self.keywords:
            if key.name not in parameters:
                raise Mistake(f"Unknown argument {key.name!r}; the call is {usage}.", key.position)
        free = [name for name in parameters if name not in bound]
        if len(self.arguments) > len(free):
            raise Mistake(f"Too many arguments; the call is {usage}.", self.arguments[len(free)].position)
        bound.update(zip(free, self.arguments, strict=False))
        for name in parameters[:required]:
            if name not in bound:
                raise Mistake(f"The argument {name!r} is missing; the call is {usage}.", self.position)
        return bound


def is_plain_name(text: str) -> bool:
    """Whether a name can be written without back-quotes."""
    return text.replace(".", "_").isidentifier() and not (text[0] == "." and text[1:2].isdigit())


def walk(root: Node) -> Iterator[tuple[Node, int]]:
    """Every node from left to right, with its depth."""
    stack = [(root, 0)]
    while stack:
        node, depth = stack.pop()
        yield node, depth
        stack.extend((child, depth + 1) for child in reversed(node.children))


def without_parentheses(node: Node) -> Node:
    while isinstance(node, Prefix) and node.operator == "(":
        node = node.operand
    return node


def entries(node: Node) -> tuple[Node, ...]:
    """The entries of a vector such as c(5, 6), 1:3 or rep(5, 2). Anything else is a vector of one."""
    match node:
        case Chain(first=Number(value=first), links=((":", Number(value=last)),)) if abs(last - first) < LONGEST_VECTOR:
            steps = range(int(abs(last - first)) + 1)
            return tuple(Number(node.position, first + (step if last > first else -step)) for step in steps)
        case Call(function="rep"):
            arguments = node.bind(("x", "times"), required=2)
            once, times = entries(arguments["x"]), arguments["times"]
            if not (isinstance(times, Number) and times.value in range(1, LONGEST_VECTOR // len(once) + 1)):
                message = f"rep() takes a whole number of times, for up to {LONGEST_VECTOR:,} values."
                raise Mistake(message, times.position)
            return once * int(times.value)
    if not (isinstance(node, Call) and node.function in ("c", "list")):
        return (node,)
    if node.keywords or not node.arguments:
        raise Mistake("A vector needs one or more values without names, such as c(5, 6).", node.position)
    return node.arguments


def _quote(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark
