"""Learns each smooth's bases from the summary of the rows."""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from lissom.arrays import Floats
from lissom.bases import BASES, Basis, Request, in_b_splines
from lissom.bases.adaptive import surface_margins
from lissom.bases.levels import level_contrasts
from lissom.bases.mixed_model import separated
from lissom.bases.standardised import standardised
from lissom.design.fields import Field, learn_regions, sparse_field
from lissom.design.limits import check_stretch
from lissom.design.random_effects import learn_bar
from lissom.design.shapes import beside_shapes
from lissom.design.sketches import Moments
from lissom.design.smooth import Smooth
from lissom.design.specification import Specification
from lissom.design.summary import DataSummary
from lissom.design.variables import Categorical, Numeric, Variable
from lissom.errors import InputError
from lissom.formula import Margin, SmoothTerm

Known = dict[str, Variable]
Part = tuple[Basis, tuple[Variable, ...]]  # a basis and its covariates


def learn_smooth(
    stated: SmoothTerm, predictor: int, known: Known, summary: DataSummary, model: Specification
) -> Smooth:
    if stated.effects:
        return learn_bar(stated, predictor, known, summary)
    label = stated.label.replace("(", f".{predictor}(", 1) if predictor else stated.label
    if stated.is_ridge and isinstance(moments := summary.variables[name := stated.variables[0].text], Moments):
        return Smooth(stated, label, (standardised(moments.mean, moments.sd),), ((known[name],),), (), (), None)
    parts: list[Part] = []
    multipliers: tuple[Numeric, ...] = ()
    random: tuple[Categorical, ...] = ()
    for j, margin in enumerate(stated.margins):
        numeric, factors = _by_kind(label, margin, known)
        if margin.basis == "re" and stated.kind == "s":
            multipliers, random = numeric, factors
        elif margin.basis == "re":
            parts.append((BASES["re"].build(_of_levels(label, factors[0])), factors))
        elif margin.basis == "mrf":
            regions, request = learn_regions(label, margin, factors[0])
            if field := _sparse_field(stated, label, regions, request, known, model.formulas[predictor].intercept):
                return field
            parts.append(
                (_build(stated, margin, replace(request, default_k=None if stated.kind == "s" else 5)), (regions,))
            )
        else:
            peers = [_by_kind(label, peer.margins[j], known)[0] for peer in model.linked_to(stated)] or [numeric]
            request = _of_numbers(label, stated, margin, peers, summary, model.knots)
            parts += _numeric_parts(stated, margin, request, numeric, factors)
            random = factors if margin.basis == "fs" else ()
    by = known[stated.by.text] if stated.by else None
    if isinstance(by, Numeric):
        multipliers, label, by = (*multipliers, by), f"{label}:{by.name}", None
    bases, covariates = zip(*parts, strict=True) if parts else ((), ())
    return Smooth(stated, label, bases, covariates, multipliers, random, by)


def _sparse_field(
    stated: SmoothTerm, label: str, regions: Categorical, request: Request, known: Known, has_intercept: bool
) -> Field | None:
    """Without an intercept, centring is a real constraint, which only the dense basis has."""
    by = known[stated.by.text] if stated.by else None
    if isinstance(by, Numeric) and by.varies and not by.lags:
        return sparse_field(stated, f"{label}:{by.name}", regions, request, (by,))
    return sparse_field(stated, label, regions, request, ()) if by is None and has_intercept else None


def _numeric_parts(
    stated: SmoothTerm, margin: Margin, request: Request, numeric: tuple[Numeric, ...], factors: tuple[Categorical, ...]
) -> list[Part]:
    """One basis, except for the two kinds of s() that are tensor products within."""
    if margin.basis == "sz":
        contrasts: list[Part] = [(level_contrasts(_of_levels(request.label, f)), (f,)) for f in factors]
        return [*contrasts, (_build(stated, margin, request), numeric)]
    if margin.basis == "ad" and len(numeric) == 2:
        return [(basis, (variable,)) for basis, variable in zip(surface_margins(request), numeric, strict=True)]
    basis = _build(stated, margin, request)
    if stated.kind == "s" and not (factors or stated.by):  # copies would multiply the many columns of B-splines
        basis = in_b_splines(basis, request)
    return [(basis, numeric)]


def _build(stated: SmoothTerm, margin: Margin, request: Request) -> Basis:
    basis = BASES[margin.basis].build(request)
    if stated.kind == "s":
        return basis
    basis = beside_shapes(basis, margin, stated)
    if basis.roots:
        raise request.error("a margin can have only one penalty")
    if stated.kind == "t2":
        return separated(basis, request)
    is_curve = stated.in_values and len(request.names) == 1 and len(stated.margins) > 1
    return replace(basis, ends=(request.values[0], request.values[-1])) if is_curve else basis


def _of_levels(label: str, factor: Categorical) -> Request:
    codes = np.arange(float(len(factor.levels)))[:, None]
    return Request(label, codes, np.array(factor.counts), k=None, default_k=None, m=None, knots=None)


def _of_numbers(
    label: str,
    stated: SmoothTerm,
    margin: Margin,
    peers: list[tuple[Numeric, ...]],
    summary: DataSummary,
    knots: dict[str, Floats],
) -> Request:
    """`peers` are this margin's covariates in each smooth that has the same id. All share one basis."""
    keys = [tuple(variable.name for variable in numeric) for numeric in peers]
    if len(set(map(len, keys))) > 1:
        raise InputError(f"{label}: smooths with the same id need the same number of numeric variables.")
    distinct = reduce(add, [summary.margins[key] for key in keys]).without_ties()
    names = tuple(variable.text for variable in margin.variables if any(variable.text in key for key in keys))
    if len(names) > 1 and margin.basis != "sos":
        for name, values in zip(names, distinct.points.T, strict=True):
            check_stretch(np.unique(values), name, label, has_own_basis=False)
    elif len(stated.margins) > 1 and len(names) == 1:
        check_stretch(distinct.points[:, 0], names[0], label, has_own_basis=True)
    given = _given_knots(label, keys[0], knots)
    if given is not None and margin.basis not in ("cc", "cp", "sos"):  # those wrap round
        _check_knots_meet(label, given.reshape(len(given), -1), distinct.points)
    return Request(
        label,
        distinct.points,
        distinct.counts,
        k=margin.k,
        default_k=None if stated.kind == "s" else 5 ** len(names),
        m=margin.m,
        knots=given,
        xt=margin.xt,
        further_k=margin.further_k,
        names=names,
    )


def _by_kind(label: str, margin: Margin, known: Known) -> tuple[tuple[Numeric, ...], tuple[Categorical, ...]]:
    """The margin's numbers and its factors, if its basis takes them."""
    numeric: tuple[Numeric, ...] = ()
    factors: tuple[Categorical, ...] = ()
    for expression in margin.variables:
        if isinstance(variable := known[expression.text], Numeric):
            numeric += (variable,)
        else:
            factors += (variable,)
    if margin.basis == "re" and not factors:
        raise InputError(f"{label}: bs='re' needs a factor, but has only numbers. {_advice_on_groups(numeric)}")
    if margin.basis == "fs" and (len(factors) != 1 or not numeric):
        raise InputError(f"{label}: bs='fs' needs a numeric variable and one factor, as in s(x, factor(g), bs='fs').")
    if margin.basis == "sz" and not (factors and numeric):
        raise InputError(f"{label}: bs='sz' needs a factor and a numeric variable, as in s(factor(g), x, bs='sz').")
    if margin.basis == "mrf" and numeric:
        raise InputError(f"{label}: bs='mrf' needs a factor of regions. Write factor({numeric[0].name}) for it.")
    if margin.basis not in ("re", "fs", "sz", "mrf") and factors:
        name = factors[0].name
        raise InputError(
            f"{label} needs numbers, but {name!r} holds text or categories such as {factors[0].levels[0]!r}. "
            f"Convert it, or use it as a factor: {name}, by={name} or s({name}, bs='re')."
        )
    return numeric, factors


def _advice_on_groups(numeric: tuple[Numeric, ...]) -> str:
    """Groups tend to be written last, and to have the larger numbers. If those signs disagree, neither counts."""
    slopes = " A variable that stays a number gets a slope for each group." if numeric[1:] else ""
    *others, group = numeric
    if any(other.high > group.high for other in others):
        return f"Put factor() round the one that names the groups.{slopes}"
    written = ", ".join([*(other.name for other in others), f"factor({group.name})"])
    return f"If {group.name!r} names the groups, write s({written}, bs='re').{slopes}"


def _check_knots_meet(label: str, knots: Floats, points: Floats) -> None:
    """Knots in other units than the data, such as a spreadsheet's numbers for dates, would give a straight line."""
    if ((knots.min(axis=0) > points.max(axis=0)) | (knots.max(axis=0) < points.min(axis=0))).any():
        raise InputError(f"{label}: all the knots lie to one side of the data. Give them the column's type and units.")


def _given_knots(label: str, names: tuple[str, ...], knots: dict[str, Floats]) -> Floats | None:
    given = [knots[name] for name in names if name in knots]
    if not given:
        return None
    if len(given) < len(names) or len({len(each) for each in given}) > 1:
        raise InputError(f"{label}: give the same number of knots for each of its variables, or none.")
    return given[0] if len(given) == 1 else np.column_stack(given)
