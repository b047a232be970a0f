"""Text to a syntax tree, with R's operator precedence."""

import math
import re
from typing import NamedTuple

from lissom.formula.nodes import (
    TRUTH_WORDS,
    Call,
    Chain,
    Mistake,
    Name,
    Node,
    Number,
    Prefix,
    Text,
    Truth,
    is_plain_name,
    walk,
)

MAX_LENGTH = 50_000
MAX_NESTING = 64

_TOKEN = re.compile(
    r"""(?P<space>\s+)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    | (?P<name>(?:[\w.]|[^\x00-\x7f\s])+)
    | (?P<quoted>`(?:[^`\\]|\\.)*`)
    | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    | (?P<symbol>\*\*|\|\||[<>=!]=|%in%|%/?%|[-+*/^:~<>=!&|,()\[\]])
    | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\([\\"'`])""")
_LOOSEST_FIRST = ("| ||", "&", "== != < <= > >=", "+ -", "* /", "%in% %% %/%", ":", "^")
_PRECEDENCE = {operator: rank for rank, group in enumerate(_LOOSEST_FIRST) for operator in group.split()}
# The loosest operator that each prefix reaches over: -a^2 is -(a^2), and !a == b is !(a == b).
_REACH = {"-": _PRECEDENCE["^"], "+": _PRECEDENCE["^"], "!": _PRECEDENCE["=="]}


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, "end", or the symbol itself
    text: str
    position: int


def parse_sides(text: str) -> tuple[Node | None, Node]:
    """The trees on the left of the "~", if there is one there, and on its right."""
    if len(text) > MAX_LENGTH:
        raise Mistake(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.", MAX_LENGTH)
    parser = _Parser(text)
    left = None if parser.next.kind == "~" else parser.side()
    parser.expect("~", "'~' between the response and the terms, as in 'y ~ s(x)'")
    right = parser.side()
    parser.expect("end", "an operator such as '+' (a name with spaces or symbols goes in `back-quotes`)")
    return left, right


class _Parser:
    def __init__(self, text: str) -> None:
        self.remaining = [_Token("end", "", len(text)), *reversed(_tokenize(text))]

    @property
    def next(self) -> _Token:
        return self.remaining[-1]

    def accept(self, kind: str) -> bool:
        if found := self.next.kind == kind:
            self.remaining.pop()
        return found

    def expect(self, kind: str, wanted: str) -> None:
        if not self.accept(kind):
            raise _unexpected(self.next, wanted)

    def side(self) -> Node:
        root = self.expression(0, 0)
        for node, depth in walk(root):
            _check_depth(depth, node.position)
        return root

    def expression(self, loosest: int, depth: int) -> Node:
        """Precedence climbing: read operators that bind at least as tightly as `loosest`."""
        _check_depth(depth, self.next.position)
        node = self.operand(depth + 1)
        while (rank := _PRECEDENCE.get(self.next.kind, -1)) >= loosest:
            position, links = self.next.position, list[tuple[str, Node]]()
            while _PRECEDENCE.get(operator := self.next.kind) == rank:
                self.remaining.pop()
                if links and rank == _PRECEDENCE["=="]:
                    raise Mistake("Comparisons cannot be chained; write a < b & b < c.", position)
                links.append((operator, self.expression(rank if operator == "^" else rank + 1, depth + 1)))
            node = Chain(position, node, tuple(links))
        return node

    def operand(self, depth: int) -> Node:
        kind, text, position = token = self.remaining.pop()
        if kind in _REACH:
            return Prefix(position, kind, self.expression(_REACH[kind], depth))
        match kind:
            case "number":
                if math.isinf(value := float(text.removesuffix("L"))):
                    raise Mistake("This number is too large.", position)
                return Number(position, value)
            case "text":
                return Text(position, text)
            case "name" if self.accept("("):
                return self.call(text, position, ")", depth)
            case "name" if text in TRUTH_WORDS:
                return Truth(position, TRUTH_WORDS[text])
            case "name" | "quoted":
                return Name(position, text)
            case "[":
                return self.call("c", position, "]", depth)
            case "(":
                inner = self.expression(0, depth)
                self.expect(")", "')'")
                return Prefix(position, "(", inner)
        raise _unexpected(token, "a column, a number or a function")

    def call(self, function: str, position: int, closer: str, depth: int) -> Call:
        arguments, keywords = [], dict[Name, Node]()
        while not self.accept(closer):
            node = self.expression(0, depth)
            if isinstance(node, Name) and self.accept("="):
                if node in keywords:
                    raise Mistake(f"The argument {node.name!r} is given twice.", node.position)
                keywords[node] = self.expression(0, depth)
            else:
                arguments.append(node)
            if self.next.kind != closer:
                self.expect(",", f"',' or {closer!r}")
        return Call(position, function, tuple(arguments), tuple(keywords.items()))


def _tokenize(formula: str) -> list[_Token]:
    tokens = []
    for match in _TOKEN.finditer(formula):
        kind, text, position = str(match.lastgroup), match.group(), match.start()
        if kind == "other" and text in "`'\"":
            raise Mistake(f"This {text} is never closed.", position)
        if kind == "other" or (kind == "name" and not is_plain_name(text)):
            offset = next(i for i, letter in enumerate(text) if not is_plain_name("_" + letter if i else letter))
            message = f"Unexpected character {text[offset]!r}. A name with spaces or symbols goes in `back-quotes`."
            raise Mistake(message, position + offset)
        if kind == "symbol":
            kind = "^" if text == "**" else text
        elif kind in ("quoted", "text"):
            text = _ESCAPE.sub(r"\1", text[1:-1])
        if kind != "space":
            tokens.append(_Token(kind, text, position))
    return tokens


def _check_depth(depth: int, position: int) -> None:
    if depth > MAX_NESTING:
        raise Mistake(f"The formula is nested too deeply; the limit is {MAX_NESTING} levels.", position)


def _unexpected(token: _Token, wanted: str) -> Mistake:
    found = "the formula ends" if token.kind == "end" else f"found {token.text[:40]!r}"
    return Mistake(f"Expected {wanted}, but {found}.", token.position)
