"""scikit-learn's `monotonic_cst`, as shapes in a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lissom.data import Columns, Factor
from lissom.errors import FormulaError, InputError, unknown_name
from lissom.families import Family, Multinomial
from lissom.formula import parse_formula
from lissom.formula.nodes import Call, Chain, Name, Node, Number, Text
from lissom.formula.parser import parse_sides
from lissom.formula.shapes import under_link

_SHAPE_OF = {1: "increasing", -1: "decreasing"}
_RISING = ("log", "log2", "log10", "log1p", "sqrt", "exp", "scale", "as.numeric", "I")
_STIFF = 1e9  # a smoothing parameter that leaves a straight line


def read_constraints(given: Any, names: Sequence[str], features: Columns, family: Family) -> dict[str, str]:
    """The shape of each constrained column, from a dict by name or a list by position."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if not hasattr(given, "__len__") or len(given) != len(names):
            raise InputError(f"monotonic_cst must be a dict, or have one entry for each of the {len(names)} columns.")
        given = dict(zip(names, given, strict=True))
    for name, sign in given.items():
        if name not in names:
            raise InputError(f"monotonic_cst: {unknown_name('column', name, names)}")
        if sign not in (-1, 0, 1):
            raise InputError(f"monotonic_cst must hold -1, 0 or 1, but has {sign!r} for {name!r}.")
        if sign and isinstance(features.values.get(name), Factor):
            raise InputError(f"monotonic_cst needs numbers, but {name!r} holds categories or truth values.")
        if sign and isinstance(family, Multinomial):
            raise InputError("monotonic_cst has no meaning for several classes, unless they have family='ordinal'.")
    return {name: _SHAPE_OF[sign] for name, sign in given.items() if sign}


def constrained(
    formula: str | list[str], shapes: Mapping[str, str], family: Family, objects: Mapping[str, Any] | None
) -> str | list[str]:
    """The formula or formulas of a model whose prediction has these shapes."""
    first, *later = [formula] if isinstance(formula, str) else formula
    shared = {name for text in later for name in parse_formula(text, objects).columns if name in shapes}
    if shared and not family.mean_follows_link:
        raise FormulaError(
            f"The mean of the {family.name} family depends on all its formulas, so monotonic_cst needs {min(shared)!r} "
            "in the first alone."
        )
    first = _with_shapes(first, {name: under_link(shape, family.link.name) for name, shape in shapes.items()}, objects)
    return [first, *later] if later else first


def _with_shapes(text: str, shapes: Mapping[str, str], objects: Mapping[str, Any] | None) -> str:
    """The formula with a shape on every term that reads a constrained column, so that their sum has it too."""
    left, right = parse_sides(text)
    text = f"{left or ''} ~ {_shaped(right, shapes)}".lstrip()
    formula = parse_formula(text, objects)
    unshaped = [(term.label, variable) for term in formula.terms for variable in term.variables]
    unshaped += [(f"offset({offset})", offset) for offset in formula.offsets]
    for smooth in formula.smooths:
        for margin in smooth.margins:
            is_held = not smooth.by and shapes.get(_rises_with(margin.variables[0].tree)) in margin.shapes
            unshaped += [] if is_held else [(smooth.label, variable) for variable in margin.variables]
        unshaped += [(smooth.label, smooth.by)] if smooth.by else []
    for label, name in ((label, name) for label, variable in unshaped for name in variable.columns if name in shapes):
        raise FormulaError(
            f"monotonic_cst cannot keep {label} {shapes[name]} in {name!r}. Use that column alone, in s() or in te(), "
            "without by=. Or leave out monotonic_cst, and write shape= in the formula."
        )
    return text


def _shaped(node: Node, shapes: Mapping[str, str]) -> Node:
    if isinstance(node, Chain) and node.links[0][0] in "+-":
        links = tuple((sign, _shaped(term, shapes) if sign == "+" else term) for sign, term in node.links)
        return replace(node, first=_shaped(node.first, shapes), links=links)
    if _rises_with(node) in shapes:
        node = Call(0, "s", (node,), ((Name(0, "k"), Number(0, 4.0)), (Name(0, "sp"), Number(0, _STIFF))))
    if not isinstance(node, Call) or node.function not in ("s", "te", "t2"):
        return node
    each = [Text(0, shapes.get(_rises_with(argument), "none")) for argument in node.arguments]
    if all(shape.value == "none" for shape in each) or any(key.name == "shape" for key, _ in node.keywords):
        return node
    shape = each[0] if len(each) == 1 else Call(0, "c", tuple(each))
    return replace(node, keywords=(*node.keywords, (Name(0, "shape"), shape)))


def _rises_with(node: Node) -> str:
    """The column of which this is plainly an increasing function, or else ""."""
    while isinstance(node, Call) and node.function in _RISING and len(node.children) == 1:
        node = node.children[0]
    return node.name if isinstance(node, Name) else ""
