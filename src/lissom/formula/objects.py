"""Names in a formula that stand for values other than columns, such as a boundary or a list of neighbours."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from lissom.errors import InputError
from lissom.formula.nodes import Call, Mistake, Name, Node, Number, Object, Prefix, Text, Truth
from lissom.formula.options import is_unset, read_number

MOST_NESTED = 8


class Objects:
    """Puts values in place of their names, and notes in `used` those that the formula needs."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        if not isinstance(given, Mapping):
            raise InputError("objects must map names in the formula to values, as in objects={'nb': neighbours}.")
        self._given = given
        self.used: dict[str, Any] = {}

    def put_in(self, node: Node) -> Node:
        if not (isinstance(node, Name) and (name := node.name) in self._given):
            return node.mapped(self.put_in)
        if name not in self.used:
            self.used[name] = plain(self._given[name], name)
        return _literal(self.used[name], node.position) or Object(node.position, name, self.used[name])


def plain(value: Any, name: str, depth: int = 0) -> Any:
    """A copy made of what a model file can hold: None, numbers, text, lists, dicts with text keys, and matrices."""
    if depth > MOST_NESTED:
        raise InputError(f"The object {name!r} is nested more than {MOST_NESTED} levels deep.")
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | str) or type(value) is int:
        return value
    if isinstance(value, list | tuple | range):  # first, since a map may list a million neighbours
        return [plain(entry, name, depth + 1) for entry in value]
    if isinstance(value, Real):
        if math.isinf(value):
            raise InputError(f"The object {name!r} holds an infinite value.")
        return int(value) if isinstance(value, Integral) else None if math.isnan(value) else float(value)
    if sparse.issparse(value):
        return sparse.csr_array(value, dtype=float, copy=True)
    if isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind in "biuf":
        return value.astype(float)
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        keys = value if isinstance(value, Mapping) else value.columns
        return {str(key): plain(value[key], name, depth + 1) for key in keys}
    if isinstance(value, set | frozenset):
        return plain(sorted(value, key=str), name, depth)
    if np.ndim(value):
        return plain(list(value), name, depth)
    raise InputError(
        f"The object {name!r} holds a {type(value).__name__}. Use numbers, text, lists, dicts, tables and matrices."
    )


def read_value(node: Node, option: str) -> Any:
    """What `plain` would make of an argument such as list(bs="cc", nmax=100)."""
    match node:
        case Object() | Text() | Truth():
            return node.value
        case Name(name=name) if not is_unset(node):
            message = f"{option} uses {name!r}, which is not known. Give its value, as in objects={{{name!r}: ...}}."
            raise Mistake(message, node.position)
        case Name():
            return None
        case Call(function="c" | "list", arguments=(), keywords=keywords):
            return {key.name: read_value(value, option) for key, value in keywords}
        case Call(function="c" | "list", arguments=arguments, keywords=keywords):
            if keywords:
                raise Mistake(f"Name all the entries of this list in {option}, or none.", node.position)
            return [read_value(entry, option) for entry in arguments]
    return read_number(node, option)


def _literal(value: Any, position: int) -> Node | None:
    """The value as it could have been written, if it is a number, text or a vector of them."""
    match value:
        case None:
            return Name(position, "NA")
        case bool():
            return Truth(position, value)
        case str():
            return Text(position, value)
        case int() | float():
            number = Number(position, float(abs(value)))
            return Prefix(position, "-", number) if value < 0 else number
        case [_, *_]:
            entries = tuple(filter(None, (_literal(entry, position) for entry in value)))
            return Call(position, "c", entries) if len(entries) == len(value) else None
    return None
