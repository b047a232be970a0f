"""`shape=`, and mgcv's way of writing it."""

from typing import NamedTuple

from lissom.errors import unknown_name
from lissom.formula.nodes import Mistake, Node
from lissom.formula.objects import read_value


class Shape(NamedTuple):
    """`sign` times this derivative is never negative."""

    derivative: int
    sign: int


SHAPES = {"increasing": Shape(1, 1), "decreasing": Shape(1, -1), "convex": Shape(2, 1), "concave": Shape(2, -1)}
_SHAPED_BASES = ("bs", "ps", "cr", "cs")
_IN_MGCV = {"m+": "increasing", "m-": "decreasing", "c+": "convex", "c-": "concave"}


def under_link(shape: str, link: str) -> str:
    """The shape that a predictor needs for the mean to rise or fall. Only the inverse link turns it round."""
    reverses = {"increasing": "decreasing", "decreasing": "increasing"}
    return reverses.get(shape, shape) if link == "inverse" else shape


def read_shapes(shape: Node | None, xt: Node | None, bases: list[str | None]) -> list[tuple[str, ...]]:
    """Each margin's shapes. mgcv gives them in `xt`, for the margins whose basis is "sc"."""
    shapes = _by_margin(shape, "shape", len(bases))
    if "sc" in bases:
        values = _by_margin(xt, "xt", len(bases))
        shapes = [own + extra * (basis == "sc") for own, extra, basis in zip(shapes, values, bases, strict=True)]
    node = shape or xt
    return [_checked(names, basis, node) if node else () for names, basis in zip(shapes, bases, strict=True)]


def _by_margin(node: Node | None, option: str, count: int) -> list[list[object]]:
    """One margin takes all of the values. Of several margins, each takes its own, or they share the only one."""
    value = node and read_value(node, option)
    values = value if isinstance(value, list) and count > 1 else [value] * count
    if node and len(values) != count:
        raise Mistake(f'{option} has {len(values)} values; give one for each margin, or "none".', node.position)
    return [each if isinstance(each, list) else [each] for each in values]


def _checked(names: list[object], basis: str | None, node: Node) -> tuple[str, ...]:
    texts = (str(name) for name in names if name is not None)
    shapes = dict.fromkeys(_IN_MGCV.get(text, text) for text in texts if text != "none")
    if "+" in shapes:
        raise Mistake("lissom has no constraint that a smooth is positive. Use a log link.", node.position)
    for shape in shapes:
        if shape not in SHAPES:
            raise Mistake(unknown_name("shape", shape, SHAPES), node.position)
    if len({SHAPES[shape].derivative for shape in shapes}) < len(shapes):
        raise Mistake(f"A smooth cannot be {' and '.join(shapes)} at once.", node.position)
    if shapes and basis not in (None, "sc", *_SHAPED_BASES):
        raise Mistake(f"bs={basis!r} cannot take a shape. Leave bs out, or use one of {_SHAPED_BASES}.", node.position)
    return tuple(shapes)
