"""Arguments that are written out in a formula: truth values and vectors of numbers."""

import math

from lissom.formula.nodes import (
    LONGEST_VECTOR,
    Call,
    Chain,
    Mistake,
    Name,
    Node,
    Number,
    Prefix,
    Truth,
    entries,
    without_parentheses,
)


def read_truth(node: Node, option: str) -> bool:
    if isinstance(node, Truth):
        return node.value
    if isinstance(node, Name) and node.name in ("T", "F"):
        return node.name == "T"
    raise Mistake(f"{option} must be TRUE or FALSE, but is {node}.", node.position)


def read_flag(arguments: dict[str, Node], option: str, *, default: bool) -> bool:
    return read_truth(arguments[option], option) if option in arguments else default


def read_vector(node: Node, option: str) -> list[float]:
    """Such as 5, c(-Inf, 0, 2.5), 1:4 or seq(0, 100, by=10)."""
    match node := without_parentheses(node):
        case Number(value=number):
            return [number]
        case Name(name="Inf"):
            return [math.inf]
        case Prefix(operator="-" | "+" as sign, operand=operand):
            return [-number if sign == "-" else number for number in read_vector(operand, option)]
        case Call(function="c"):
            return [number for entry in entries(node) for number in read_vector(entry, option)]
        case Chain(first=first, links=((":", last),)):
            return _sequence({"from": first, "to": last}, option, node)
        case Call(function="seq"):
            return _sequence(node.bind(("from", "to", "by"), required=2), option, node)
    message = f"{option} must be numbers written in the formula, such as c(10, 20), or named in objects; it is {node}."
    raise Mistake(message, node.position)


def _sequence(arguments: dict[str, Node], option: str, node: Node) -> list[float]:
    numbers = {name: read_vector(argument, option)[0] for name, argument in arguments.items()}
    start, step = numbers["from"], numbers.get("by", 1.0)
    if not step or not 0 <= (count := (numbers["to"] - start) / step) < LONGEST_VECTOR:
        raise Mistake(f"{node} must lead from its start to its end in under {LONGEST_VECTOR:,} steps.", node.position)
    return [start + index * step for index in range(int(count + 1e-10) + 1)]
