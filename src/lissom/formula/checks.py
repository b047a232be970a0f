"""What is wrong with an expression, as far as its text alone can show."""

from lissom.errors import unknown_name
from lissom.formula.evaluation import read_levels
from lissom.formula.functions import SIGNATURES
from lissom.formula.interactions import read_separator
from lissom.formula.nodes import Call, Chain, Mistake, Name, Node, Object, Text

_TERM_FUNCTIONS = ("s", "te", "ti", "t2", "offset", "strata", "poly")
_MISPLACED = {
    **{name: f"{name}() is a term of its own, and cannot be part of an expression." for name in _TERM_FUNCTIONS},
    "cbind": "cbind(successes, failures) can only be the whole response.",
    "Surv": "Surv(time, event) can only be the whole response.",
    "c": "A vector cannot stand here.",
    "C": "Unknown function 'C'. Write factor() for a categorical column.",
    "relevel": "relevel() is not supported; write factor(g, levels=c(...)) with the reference level first.",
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
        if "levels" in arguments:
            read_levels(arguments.pop("levels"))
        if (zone := arguments.get("tz")) is not None and not isinstance(zone, Text):
            raise Mistake('tz names a time zone, as in tz="Europe/Paris".', zone.position)
        children = list(arguments.values())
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
        raise Mistake("'.' for all other columns is not supported; name the columns.", node.position)
    elif isinstance(node, Object):
        raise Mistake(f"The object {node.name!r} is not a number or text, so it can only be used in xt.", node.position)
    for child in children:
        check_expression(child)
