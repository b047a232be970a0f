"""Smoothing parameters as the standard deviations of random effects: sd^2 = scale / lambda."""

from statistics import NormalDist
from typing import Any

import numpy as np

from lissom.design import Smooth
from lissom.fitting import Fit
from lissom.inference.degrees import likelihood_scale, outer_errors


def penalty_names(fit: Fit) -> list[str]:
    """mgcv's: the term's label, numbered if it has several penalties."""
    names = {
        row: f"{term.label}{rank + 1 if len(term.penalties) > 1 else ''}"
        for term in reversed(fit.design.terms)  # those that share a penalty go by the first one's name
        for rank, row in enumerate(term.penalties)
    }
    return [names[row] for row in sorted(names)]


@np.errstate(all="ignore")
def curve_components(fit: Fit, level: float) -> dict[str, Any]:
    """The `sd` of each penalty of a curve, with limits after REML or ML."""
    design, names = fit.design, np.array(penalty_names(fit), object)
    units, is_curve = design.penalty_units.copy(), np.zeros(len(names), bool)
    for term in design.smooth_terms:
        assert isinstance(term.source, Smooth)
        is_curve[list(term.penalties)] = bool(term.source.covariates)
        if term.source.random:  # these are in the effects' own units; the others take those of `sp=`
            units[list(term.penalties)] = 1
    sd, errors = np.sqrt(likelihood_scale(fit) * units / fit.multipliers), np.full(len(names), np.nan)
    estimated = np.isnan(design.given_smoothing)
    errors[estimated] = outer_errors(fit, -np.eye(estimated.sum(), len(fit.solution.rho)), 1.0)
    factors = np.exp(NormalDist().inv_cdf((1 + level) / 2) * errors / 2)
    table = {"term": names, "sd": sd, "lower": sd / factors, "upper": sd * factors}
    return {name: values[is_curve] for name, values in table.items()}


def all_components(fit: Fit, curves: dict[str, Any], random: dict[str, Any]) -> dict[str, Any]:
    """The two tables as one, in the order of the terms. Correlated effects follow them, and then the scale."""
    labels, order = list(random["term"]), {name: j for j, name in enumerate(penalty_names(fit))}
    names = [f"{t}: {effect}" if labels.count(t) > 1 else t for t, effect in zip(labels, random["effect"], strict=True)]
    table = {
        name: np.append(curves[name], np.array(names, object) if name == "term" else random[name]) for name in curves
    }
    rows = np.argsort([order.get(name, len(order)) for name in table["term"]], kind="stable")
    return {name: values[rows] for name, values in table.items()}
