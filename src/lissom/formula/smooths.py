"""s(), te(), ti() and t2(), with mgcv's arguments and defaults; and ridge()."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, cast

from lissom.formula.expressions import Expression, read_expression
from lissom.formula.literals import read_flag, read_truth
from lissom.formula.nodes import Call, Mistake, Node, Number, Text, entries
from lissom.formula.objects import read_value
from lissom.formula.options import is_unset, read_integer, read_number
from lissom.formula.shapes import read_shapes

if TYPE_CHECKING:
    from lissom.formula.formula import Formula

SmoothKind = Literal["s", "te", "ti", "t2"]

_SHARED = ("k", "bs", "m", "by", "sp", "xt", "id", "pc", "shape")
_OPTIONS = {
    "s": (*_SHARED, "fx"),
    "te": (*_SHARED, "fx", "d", "np"),
    "ti": (*_SHARED, "fx", "d", "np", "mc"),
    "t2": (*_SHARED, "d", "full", "ord"),
}
_ONE_DIMENSIONAL = ("cr", "cs", "ps", "cp", "bs")


@dataclass(frozen=True)
class Margin:
    """One basis of a smooth. `k`, `m` and each entry of `m` are None unless the user set them."""

    variables: tuple[Expression, ...]
    basis: str
    k: int | None = None
    m: tuple[float | None, ...] | None = None
    xt: Mapping[str, Any] = field(default_factory=dict, hash=False)
    further_k: tuple[int, ...] = ()  # after the first, for a basis that takes a vector
    is_centred: bool = True  # in ti(), mgcv's mc
    shapes: tuple[str, ...] = ()


@dataclass(frozen=True)
class SmoothTerm:
    """`fixed` has one entry a margin. A negative entry of `sp` is to be estimated."""

    kind: SmoothKind
    variables: tuple[Expression, ...]
    margins: tuple[Margin, ...]
    by: Expression | None
    fixed: tuple[bool, ...]
    sp: tuple[float, ...] | None
    id: str | None = None  # smooths with the same one share their smoothing parameters
    point: tuple[float, ...] | None = None  # mgcv's pc: the values of the variables at which it is zero
    in_values: bool = True  # mgcv's np: whether a margin's coefficients are made values of its function
    full: bool = False  # in t2(), whether each unpenalised function of a margin has penalties of its own
    orders: tuple[int, ...] | None = None  # in t2(), the components to keep, by how many margins bend in them
    effects: "Formula | None" = None  # what a bar gives each level of its last variable; its text is the bar's
    is_ridge: bool = False  # a random effect if its one variable is a factor, and otherwise a penalised line

    @property
    def has_shape(self) -> bool:
        return any(margin.shapes for margin in self.margins)

    @property
    def label(self) -> str:
        """mgcv's label, without the part for `by`."""
        if self.effects:
            return self.effects.text
        return f"{'ridge' if self.is_ridge else self.kind}({','.join(variable.text for variable in self.variables)})"


def read_smooth(call: Call) -> SmoothTerm:
    options = _read_options(call)
    variables = tuple(read_expression(node).in_smooth() for node in call.arguments)
    if not variables:
        raise Mistake(f"{call.function}() needs a variable, as in {call.function}(x).", call.position)
    if len(set(variables)) < len(variables):
        raise Mistake("A smooth cannot use the same variable twice.", call.position)
    widths = _read_widths(call, options.get("d"))
    count, remaining = len(widths), iter(variables)
    bases, fixed, centred = (_for_each_margin(options.get(name), name, count) for name in ("bs", "fx", "mc"))
    # In s(), a vector k or m belongs to the one basis; in a tensor product it has an entry for each margin.
    sizes, orders = (
        [options.get(name)] if call.function == "s" else _for_each_margin(options.get(name), name, count)
        for name in ("k", "m")
    )
    given = [bs.value if isinstance(bs, Text) else None for bs in bases]
    shapes = read_shapes(options.get("shape"), options.get("xt"), given)
    _check_shapes(call, shapes, widths)
    names = [
        "bs" if name == "sc" or (shape and not bs) else _read_basis(bs, call.function, width)
        for bs, name, shape, width in zip(bases, given, shapes, widths, strict=True)
    ]
    extras = _read_extras(None if "sc" in given else options.get("xt"), count)
    margins = tuple(
        Margin(
            tuple(islice(remaining, width)),
            name,
            _read_size(k),
            _read_order(m),
            xt,
            _read_further_sizes(k),
            _read_switch(mc, "mc"),
            shape,
        )
        for width, name, k, m, xt, mc, shape in zip(widths, names, sizes, orders, extras, centred, shapes, strict=True)
    )
    return SmoothTerm(
        cast(SmoothKind, call.function),
        variables,
        margins,
        read_expression(options["by"]).in_smooth() if "by" in options else None,
        tuple(node is not None and read_truth(node, "fx") for node in fixed),
        tuple(read_number(node, "sp") for node in entries(options["sp"])) if "sp" in options else None,
        id=_read_id(options["id"]) if "id" in options else None,
        point=_read_point(options["pc"], variables) if "pc" in options else None,
        in_values=_read_switch(options.get("np"), "np"),
        full=read_flag(options, "full", default=False),
        orders=_read_components(options["ord"], count) if "ord" in options else None,
    )


def read_ridge(call: Call) -> list[SmoothTerm]:
    """A term for each argument. They share a smoothing parameter, as if they had one id."""
    if call.keywords or not call.arguments:
        raise Mistake("ridge() takes one or more variables and no options, as in ridge(a, log(b), g).", call.position)
    each, name = [(read_expression(node),) for node in call.arguments], str(call)
    return [SmoothTerm("s", own, (Margin(own, "re"),), None, (False,), None, name, is_ridge=True) for own in each]


def _read_options(call: Call) -> dict[str, Node]:
    known = _OPTIONS[call.function]
    for key in (key for key, _ in call.keywords if key.name not in known):
        raise Mistake(
            f"The argument {key.name!r} is unknown; {call.function}() takes {', '.join(known)}.", key.position
        )
    return {key.name: value for key, value in call.keywords if not is_unset(value)}


def _check_shapes(call: Call, shapes: list[tuple[str, ...]], widths: list[int]) -> None:
    if any(shapes) and max(widths) > 1:
        raise Mistake(
            'A shape needs a margin for each variable, as in te(x, z, shape=c("convex", "none")).', call.position
        )
    if any(shapes) and call.function == "ti" and len(widths) > 1:
        raise Mistake("An interaction alone averages to zero, so it cannot have a shape. Use te().", call.position)


def _read_widths(call: Call, d: Node | None) -> list[int]:
    """The number of variables in each margin."""
    count = len(call.arguments)
    if d is None:
        return [count] if call.function == "s" else [1] * count
    widths = [read_integer(node, "d", 1) for node in entries(d)]
    if sum(widths) != count:
        raise Mistake(f"d adds up to {sum(widths)}, but the smooth has {count} variables.", d.position)
    return widths


def _for_each_margin(node: Node | None, option: str, count: int) -> list[Node | None]:
    if node is None:
        return [None] * count
    values = [None if is_unset(entry) else entry for entry in entries(node)]
    if len(values) not in (1, count):
        wanted = "one" if count == 1 else f"one, or one for each of the {count} margins"
        raise Mistake(f"{option} has {len(values)} values; give {wanted}.", node.position)
    return values * (count // len(values))


def _read_basis(node: Node | None, kind: str, width: int) -> str:
    if node is None:
        return "cr" if kind != "s" and width == 1 else "tp"
    if not isinstance(node, Text):
        raise Mistake(f'bs must be a name in quotes, such as "cr", but is {node}.', node.position)
    return "tp" if kind != "s" and width > 1 and node.value in _ONE_DIMENSIONAL else node.value


def _read_size(node: Node | None) -> int | None:
    first = node and entries(node)[0]
    return None if first is None or read_number(first, "k") == -1 else read_integer(first, "k", 1)


def _read_further_sizes(node: Node | None) -> tuple[int, ...]:
    return () if node is None else tuple(read_integer(size, "k", 1) for size in entries(node)[1:])


def _read_order(node: Node | None) -> tuple[float | None, ...] | None:
    orders = [] if node is None else list(entries(node))
    while orders and is_unset(orders[-1]):
        orders.pop()
    return tuple(None if is_unset(order) else read_number(order, "m") for order in orders) or None


def _read_switch(node: Node | None, option: str) -> bool:
    """True unless it is given as FALSE or 0."""
    return node is None or (bool(node.value) if isinstance(node, Number) else read_truth(node, option))


def _read_id(node: Node) -> str:
    if not isinstance(node, Text | Number):
        raise Mistake(f'id must be a number or a name in quotes, such as 1 or "a", but is {node}.', node.position)
    return node.value if isinstance(node, Text) else str(node)


def _read_point(node: Node, variables: tuple[Expression, ...]) -> tuple[float, ...]:
    """From numbers in the variables' order, or under their names."""
    point, names = read_value(node, "pc"), [variable.text for variable in variables]
    if isinstance(point, dict) and point.keys() == set(names):
        point = [point[name] for name in names]
    values = point if isinstance(point, list) else [point]
    if len(values) != len(names) or not all(isinstance(value, int | float) for value in values):
        advice = "For a date, write as.numeric('2024-01-31'). For inequalities, as in mgcv's scasm, use shape=."
        raise Mistake(f"pc must hold one number for each of {', '.join(names)}. {advice}", node.position)
    return tuple(map(float, values))


def _read_components(node: Node, n_margins: int) -> tuple[int, ...]:
    orders = tuple(read_integer(order, "ord", 0) for order in entries(node))
    if max(orders) > n_margins:
        raise Mistake(f"ord counts margins, so it is at most {n_margins}.", node.position)
    return orders


def _read_extras(node: Node | None, count: int) -> list[dict[str, Any]]:
    """Each margin's `xt`. As in mgcv, xt="cr" is short for xt=list(bs="cr")."""
    if node is None:
        return [{}] * count
    value = read_value(node, "xt")
    values = value if isinstance(value, list) and len(value) == count else [value] * count
    extras = [{"bs": each} if isinstance(each, str) else {} if each is None else each for each in values]
    if not all(isinstance(each, dict) for each in extras):
        raise Mistake('xt is a list with names, such as list(bs="cr"), or one of those for each margin.', node.position)
    return extras
