"""What can be checked and settled about smooths from their formulas alone."""

from dataclasses import replace

from lissom.absent import describe_absent
from lissom.bases import BASES
from lissom.errors import FormulaError, unknown_name
from lissom.formula import Formula, Margin, SmoothTerm


def check_smooth(smooth: SmoothTerm) -> None:
    for name in (margin.basis for margin in smooth.margins if margin.basis not in BASES):
        raise FormulaError(f"{smooth.label}: {unknown_name('basis', name, BASES)}")
    for margin in smooth.margins:
        _check_margin(smooth, margin)
        if margin.xt:
            _check_extras(smooth, margin)


def with_shared_bases(formulas: tuple[Formula, ...]) -> tuple[Formula, ...]:
    """As in mgcv, the first smooth with an id sets the basis and the penalties of the others."""
    firsts: dict[str, SmoothTerm] = {}

    def linked(smooth: SmoothTerm) -> SmoothTerm:
        return smooth if smooth.id is None else _like(firsts.setdefault(smooth.id, smooth), smooth)

    return tuple(
        replace(formula, smooths=tuple(map(linked, formula.smooths)))
        if any(smooth.id is not None for smooth in formula.smooths)
        else formula
        for formula in formulas
    )


def _like(first: SmoothTerm, smooth: SmoothTerm) -> SmoothTerm:
    def form(term: SmoothTerm) -> list[object]:
        return [term.kind, *(m.basis if m.basis in ("re", "fs", "sz") else len(m.variables) for m in term.margins)]

    if form(first) != form(smooth):
        raise FormulaError(f"{first.label} and {smooth.label} have the same id, so they must be smooths of one kind.")
    pairs = list(zip(first.margins, smooth.margins, strict=True))
    if any(own.shapes and own.basis != shared.basis for shared, own in pairs):
        raise FormulaError(f"{smooth.label} has a shape and the id of {first.label}, which then needs bs='bs' too.")
    margins = tuple(replace(shared, variables=own.variables, shapes=own.shapes) for shared, own in pairs)
    return replace(first, variables=smooth.variables, margins=margins, by=smooth.by, point=smooth.point)


def _check_margin(smooth: SmoothTerm, margin: Margin) -> None:
    kind, count, subject = BASES[margin.basis], len(margin.variables), f"{smooth.label}: bs={margin.basis!r}"
    if smooth.kind != "s" and not (kind.is_margin and (margin.basis != "re" or count == 1)):
        advice = "Add a product with bs='sf' to one with bs='sw'." if margin.basis == "so" else "Use it in s()."
        raise FormulaError(f"{subject} cannot be a margin like this. {advice}")
    if count not in kind.n_variables:
        least, most = kind.n_variables[0], kind.n_variables[-1]
        wanted = "one variable" if most == 1 else f"{'at most ' * (least < most)}{most} variables"
        raise FormulaError(f"{subject} takes {wanted}.{' Use te() for more.' * (count > most)}")
    if margin.further_k and not kind.takes_several_k:
        raise FormulaError(f"{subject} takes one k. For a k along each variable, use te().")
    if smooth.point is not None and margin.basis in ("re", "fs", "sz", "mrf"):
        raise FormulaError(f"{subject} varies by level, so it has no one point to be zero at. Leave out pc.")


def _check_extras(smooth: SmoothTerm, margin: Margin) -> None:
    """One xt may be written for all the margins of a tensor product, and be meant for only some."""
    known = [name for each in smooth.margins if each.xt is margin.xt for name in BASES[each.basis].xt]
    for name in (name for name in margin.xt if name not in known):
        is_plain = not known and not describe_absent("entry of xt", name)
        fault = f"bs={margin.basis!r} takes no xt." if is_plain else unknown_name("entry of xt", name, known)
        raise FormulaError(f"{smooth.label}: {fault}")
