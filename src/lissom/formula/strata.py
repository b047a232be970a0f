"""strata(), which gives groups of rows their own baseline hazards."""

from dataclasses import dataclass, replace

from lissom.formula.expressions import Expression, read_expression
from lissom.formula.nodes import Call, Mistake


@dataclass(frozen=True)
class Strata:
    """There is a stratum for each combination of the levels of `factors`."""

    factors: tuple[Expression, ...]


def read_strata(call: Call) -> Strata:
    if call.keywords or not call.arguments:
        raise Mistake("strata() takes one or more columns, as in strata(centre, sex).", call.position)
    return Strata(tuple(read_expression(replace(call, function="factor", arguments=(a,))) for a in call.arguments))
