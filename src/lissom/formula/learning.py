"""Calls whose meaning depends on the fitted rows: scale(x), and cut(x, 4) with a number of intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import hypot

import numpy as np

from lissom.arrays import Floats
from lissom.formula.functions import SIGNATURES
from lissom.formula.intervals import Cut
from lissom.formula.literals import read_truth, read_vector
from lissom.formula.nodes import Call, Mistake, Name, Node, Truth, walk
from lissom.ties import are_tied, match_ties

# What a call is taught of its argument: the least value, the greatest, the mean, the variance and the count.
LESSON_SIZE = 5

Lesson = tuple[float, ...]


@dataclass(frozen=True)
class Taught(Call):
    lesson: Lesson = ()


def learning_calls(tree: Node) -> list[Call]:
    """All of them, taught or not, the outer before the inner."""
    return [node for node, _ in walk(tree) if isinstance(node, Call) and _learns(node)]


def argument_of(call: Call) -> Node:
    return call.bind(*SIGNATURES[call.function])["x"]


def teach(node: Node, lessons: Mapping[str, Lesson]) -> Node:
    """With each call that has a lesson, under its text, taught."""
    node = node.mapped(lambda child: teach(child, lessons))
    if not (isinstance(node, Call) and _learns(node)):
        return node
    parts = node.position, node.function, node.arguments, node.keywords
    return Taught(*parts, lessons[str(node)]) if str(node) in lessons else Call(*parts)


def _learns(call: Call) -> bool:
    return call.function == "scale" or (call.function == "cut" and not Cut.of(call.bind(*SIGNATURES["cut"])).breaks)


def read_scaling(arguments: dict[str, Node]) -> list[bool | float]:
    """What scale() subtracts and divides by: each a number, or whether to learn it."""
    given = [(arguments.get(name, Truth(0, True)), name) for name in ("center", "scale")]
    centre, divisor = (
        read_truth(*each) if isinstance(each[0], Truth | Name) else read_vector(*each)[0] for each in given
    )
    if divisor is not False and divisor == 0:
        raise Mistake("scale() cannot divide by 0. To leave the units alone, write scale=FALSE.", given[1][0].position)
    return [centre, divisor]


def scaled(values: Floats, arguments: dict[str, Node], lesson: Lesson) -> Floats:
    """As in R, the learned divisor is the root mean square about the centre. That of a constant is 1."""
    (centre, divisor), (low, high, mean, variance, count) = read_scaling(arguments), lesson
    if are_tied(low, high):  # or its rounding error would be blown up into a variable
        values, variance = (
            np.where(match_ties(values.ravel(), np.array([mean])).reshape(values.shape) < 0, values, mean),
            0.0,
        )
    centre = mean if centre is True else float(centre)
    if divisor is True:
        divisor = hypot(variance**0.5, (mean - centre) * (count / max(count - 1, 1)) ** 0.5)
    return (values - centre) / (divisor or 1.0)
