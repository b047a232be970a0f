"""The left side of a formula: an expression, cbind(successes, failures) or Surv(...)."""

from dataclasses import dataclass

from lissom.formula.expressions import Expression, read_expression
from lissom.formula.nodes import Call, Mistake, Node, Text

_SURV = 'Surv(time, event), Surv(y, observed, type="left") or Surv(lower, upper, type="interval2")'
USAGE = {
    "plain": "a plain response",
    "cbind": "cbind(successes, failures)",
    "right": "Surv(time, event)",
    "left": 'Surv(y, observed, type="left")',
    "interval2": 'Surv(lower, upper, type="interval2")',
}


@dataclass(frozen=True)
class ResponseTerm:
    """`form` is a key of `USAGE`, and `parts` are the expressions in the order shown there."""

    text: str
    form: str
    parts: tuple[Expression, ...]

    def __str__(self) -> str:
        return self.text

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.parts for name in part.columns))

    @property
    def is_column(self) -> bool:
        return self.form == "plain" and self.parts[0].is_column


def read_response(left: Node) -> ResponseTerm:
    if isinstance(left, Call) and left.function == "Surv":
        return _read_surv(left)
    if isinstance(left, Call) and left.function == "cbind":
        if len(left.children) != 2:
            raise Mistake("cbind() takes two columns: cbind(successes, failures).", left.position)
        successes, failures = map(read_expression, sorted(left.children, key=lambda node: node.position))
        return ResponseTerm(f"cbind({successes}, {failures})", "cbind", (successes, failures))
    expression = read_expression(left)
    return ResponseTerm(expression.text, "plain", (expression,))


def _read_surv(call: Call) -> ResponseTerm:
    arguments = call.bind(("time", "time2", "event", "type"))
    form = arguments.pop("type", Text(call.position, "right"))
    if len(arguments) == 3:
        raise Mistake(f"Surv() with a time of entry is not supported. Write {_SURV}.", call.position)
    if not isinstance(form, Text) or form.value not in ("right", "left", "interval2"):
        raise Mistake(f"Unknown type of censoring. Write {_SURV}.", form.position)
    parts = tuple(read_expression(arguments[name]) for name in ("time", "time2", "event") if name in arguments)
    if len(parts) == 1 and form.value == "interval2":
        raise Mistake(f"An interval has two ends: {USAGE['interval2']}.", call.position)
    return ResponseTerm(str(call), form.value if len(parts) == 2 else "plain", parts)
