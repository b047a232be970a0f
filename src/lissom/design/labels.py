"""The labels by which users name terms."""

from collections.abc import Iterable
from contextlib import suppress

from lissom.errors import FormulaError
from lissom.formula import Expression, parse_formula


def distinct_labels(labels: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """The labels, with "#2", "#3" and so on after any that would repeat an earlier one, or one that is `taken`."""
    labels = list(labels)
    used, reserved, distinct = set(taken), set(labels), []
    for label in labels:
        candidate, count = label, 1
        while candidate in used or (count > 1 and candidate in reserved):
            count += 1
            candidate = f"{label}#{count}"
        used.add(candidate)
        distinct.append(candidate)
    return distinct


def offset_label(expression: Expression) -> str:
    return f"offset({expression})"


def without_spaces(label: object) -> str:
    return "".join(str(label).split())


def label_of_stated(text: object) -> str | None:
    """The label of a term as a formula states it: "s(x):g" for "s(x, by=g, k=20)". None if it is not one term."""
    with suppress(FormulaError):
        formula = parse_formula(f"~ {text}")
        labels = [term.label for term in formula.terms]
        labels += [f"{smooth.label}:{smooth.by}" if smooth.by else smooth.label for smooth in formula.smooths]
        return labels[0] if len(labels) == 1 else None
    return None
