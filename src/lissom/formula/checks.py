"""What is wrong with an expression, as far as its text alone can show."""

from collections.abc import Iterator

from lissom.data.identifiers import Identifier
from lissom.errors import unknown_name
from lissom.formula.evaluation import read_levels
from lissom.formula.functions import AS_FACTOR, LITERALS, SIGNATURES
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


def columns_in(node: Node, *, as_labels: bool = False) -> Iterator[str]:
    """The names in a checked tree that stand for columns, from left to right."""
    children, function = node.children, node.function if isinstance(node, Call) else None
    if isinstance(node, Name):
        yield Identifier(node.name) if as_labels else node.name
    elif isinstance(node, Call) and function == "interaction":
        children = node.arguments
    elif isinstance(node, Call) and function in SIGNATURES:
        read = [argument for name, argument in node.bind(*SIGNATURES[node.function]).items() if name not in LITERALS]
        children = tuple(sorted(read, key=lambda argument: argument.position))
    for child in children:
        yield from columns_in(child, as_labels=function in (*AS_FACTOR, "interaction"))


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
