"""What is wrong with an expression, as far as its text alone can show."""

from collections.abc import Iterator

from lissom.errors import unknown_name
from lissom.formula.evaluation import read_levels
from lissom.formula.functions import LITERALS, SIGNATURES
from lissom.formula.interactions import read_separator
from lissom.formula.intervals import Cut
from lissom.formula.learning import read_scaling
from lissom.formula.nodes import Call, Chain, Mistake, Name, Node, Object, Text

_TERM_FUNCTIONS = ("s", "te", "ti", "t2", "ridge", "offset", "strata", "poly", "ns", "bs")
_MISPLACED = {
    **{name: f"{name}() is a term of its own, and cannot be part of an expression." for name in _TERM_FUNCTIONS},
    "cbind": "cbind(successes, failures) can only be the whole response.",
    "Surv": "Surv(time, event) can only be the whole response.",
    "c": "A vector cannot stand here.",
    "C": "Unknown function 'C'. Write factor() for a categorical column.",
}


def check_expression(node: Node) -> None:
    """Refuse, before any data are read, whatever `evaluate` has no meaning for."""
    children = list(node.children)
    if isinstance(node, Call) and node.function == "interaction":
        read_separator(node)
        children = list(node.arguments)
    elif isinstance(node, Call):
        if node.function not in SIGNATURES:
            unknown = unknown_name("function", node.function, [*_TERM_FUNCTIONS, *SIGNATURES])
            raise Mistake(_MISPLACED.get(node.function, unknown), node.position)
        arguments = node.bind(*SIGNATURES[node.function])
        _check_literals(node.function, arguments)
        children = [argument for name, argument in arguments.items() if name not in LITERALS]
    elif isinstance(node, Chain):
        if node.links[0][0] == ":":
            raise Mistake("':' joins terms, and cannot be part of an expression; multiply with '*'.", node.position)
        children = [node.first]
        for operator, operand in node.links:
            if operator == "%in%":
                read_levels(operand)
            else:
                children.append(operand)
    elif isinstance(node, Name) and node.name == ".":
        raise Mistake("'.' stands for all other columns, and can only be a term.", node.position)
    elif isinstance(node, Object):
        raise Mistake(f"The object {node.name!r} is not a number or text, so it can only be used in xt.", node.position)
    for child in children:
        check_expression(child)


def columns_in(node: Node) -> Iterator[str]:
    """The names in a checked tree that stand for columns, from left to right."""
    children = node.children
    if isinstance(node, Name):
        yield node.name
    elif isinstance(node, Call) and node.function in SIGNATURES:
        literals = {
            id(argument) for name, argument in node.bind(*SIGNATURES[node.function]).items() if name in LITERALS
        }
        children = tuple(child for child in children if id(child) not in literals)
    for child in children:
        yield from columns_in(child)


def _check_literals(function: str, arguments: dict[str, Node]) -> None:
    if "levels" in arguments:
        read_levels(arguments["levels"])
    if "ref" in arguments and len(read_levels(arguments["ref"])) > 1:
        raise Mistake('ref names one level, as in ref="control".', arguments["ref"].position)
    if (zone := arguments.get("tz")) is not None and not isinstance(zone, Text):
        raise Mistake('tz names a time zone, as in tz="Europe/Paris".', zone.position)
    if function == "cut":
        Cut.of(arguments)
    if function == "scale":
        read_scaling(arguments)
