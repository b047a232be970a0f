"""Results for each of the rows that a model was fitted to."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.backends import DataShard, Partitions
from lissom.data import Column, Columns, concatenate
from lissom.design import Observations, Term
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError, check_choice
from lissom.families import Family, Quantile
from lissom.fitting import Fit, Selection, evaluate
from lissom.inference.arguments import generator
from lissom.inference.effects import labelled, term_contributions
from lissom.inference.hazards import schoenfeld_residuals
from lissom.inference.responses import selected_predictors
from lissom.matrices import RawCovariance

_SMALLEST_TAIL = 1e-16


def fitted_predictors(fit: Fit, observations: Observations) -> list[Floats]:
    return selected_predictors(Selection.excluding(fit), observations)


def row_residuals(fit: Fit, observations: Observations, kind: str, seed: Any = None) -> Floats:
    check_choice("kind of residual", kind, fit.family.residual_kinds)
    return _finished(_residual_columns(observations, fit, kind), seed)


def all_residuals(fit: Fit, rows: Partitions[Observations], kind: str, seed: Any = None) -> Floats:
    """One for each input row."""
    check_choice("kind of residual", kind, fit.family.residual_kinds)
    if kind == "schoenfeld":
        return schoenfeld_residuals(fit, rows)
    return _finished(_for_input_rows(rows, _residual_columns, fit, kind), seed)


def all_predictors(fit: Fit, rows: Partitions[Observations]) -> list[Floats]:
    return _for_input_rows(rows, _predictor_columns, fit)


def leverage(fit: Fit, rows: Partitions[Observations]) -> Floats:
    """The diagonal of the influence matrix, which sums to the edf."""
    if not fit.family.has_row_losses:
        raise InputError(f"The rows of a {fit.family.name} model have no leverage, since none has a loss of its own.")
    return _for_input_rows(rows, _leverage_column, fit)[0]


def partial_residuals(fit: Fit, rows: Partitions[Observations], terms: list[Term]) -> dict[str, Column]:
    """The term's variables, its contribution, and that plus the working residual, for each input row.

    Several terms are the levels of one smooth's `by`, so each row takes its own.
    """
    if (term := terms[0]).predictor:
        raise InputError(f"{term.label} belongs to a later formula. Only terms of the first have partial residuals.")
    return concatenate(list(rows.map(_partial_residuals, fit, list(map(fit.design.terms.index, terms))))).values


@np.errstate(all="ignore")
def shard_residuals(shard: DataShard, family: Family, raw: Floats, scale: float, kind: str) -> list[Floats]:
    """One array, or for quantile residuals the probabilities just below and at each response."""
    y, w, eta = shard.response, shard.weights, linear_predictors(shard, raw)
    return family.cdf_range(y, w, eta, scale) if kind == "quantile" else [family.residuals(kind, y, w, eta)]


@np.errstate(all="ignore")
def pattern_residuals(shard: DataShard, family: Family, raw: Floats) -> list[Floats]:
    """Residuals whose mean hardly depends on the covariates if the model is right.

    Deviance residuals of classes, censored rows and skewed responses lean one way, so those are ranked instead.
    """
    y, w, eta = shard.response, shard.weights, linear_predictors(shard, raw)
    if isinstance(family, Quantile):
        return [family.excess(y, eta)]
    if family.has_baseline:
        return [family.residuals("martingale", y, w, eta)]
    if family.is_plain or not family.has_distribution:
        return [family.residuals("deviance", y, w, eta)]
    return [np.mean(family.cdf_range(y, w, eta, 1.0), axis=0) - 0.5]


def _finished(columns: list[Floats], seed: Any) -> Floats:
    """Quantile residuals are drawn evenly between their two probabilities (Dunn and Smyth 1996)."""
    if len(columns) == 1:
        return columns[0]
    from scipy.special import ndtri

    below, at = columns
    used, share = ~np.isnan(at), below.copy()
    share[used] += generator(seed).uniform(size=used.sum()) * (at - below)[used]
    return ndtri(share.clip(_SMALLEST_TAIL, 1 - _SMALLEST_TAIL))


def _for_input_rows(rows: Partitions[Observations], function: Callable[..., list[Floats]], *args: Any) -> list[Floats]:
    return [np.concatenate(parts) for parts in zip(*rows.map(_aligned, function, *args), strict=True)]


def _aligned(rows: Observations, function: Callable[..., list[Floats]], *arguments: Any) -> list[Floats]:
    return [rows.aligned(values) for values in function(rows, *arguments)]


def _predictor_columns(rows: Observations, fit: Fit) -> list[Floats]:
    return fitted_predictors(fit, rows)


def _residual_columns(rows: Observations, fit: Fit, kind: str) -> list[Floats]:
    raw = Selection.excluding(fit).raw_coefficients
    return evaluate(fit, rows, shard_residuals, fit.family, raw, fit.noise_scale, kind)


def _leverage_column(rows: Observations, fit: Fit) -> list[Floats]:
    inverse = fit.design.transform.expand_matrix(fit.solution.inverse)
    return evaluate(fit, rows, _shard_leverage, fit.family, Selection.excluding(fit).raw_coefficients, inverse)


@np.errstate(all="ignore")
def _shard_leverage(shard: DataShard, family: Family, raw: Floats, inverse: RawCovariance) -> list[Floats]:
    eta = linear_predictors(shard, raw)
    curvatures = family.working_weights if len(eta) == 1 else family.curvatures
    weights = curvatures(shard.response, shard.weights, eta, family.shape)
    forms = shard.matrix.quadratic(inverse, list(weights))
    return [np.sum([(1 + (j < k)) * weights[j, k] * form for (j, k), form in forms.items()], axis=0)]


def _partial_residuals(rows: Observations, fit: Fit, positions: list[int]) -> Columns:
    term, *_ = terms = [fit.design.terms[position] for position in positions]
    contribution = np.sum(term_contributions(fit, terms, rows), axis=0)
    results = {"fit": contribution, "partial_residual": contribution + row_residuals(fit, rows, "working")}
    table = labelled(rows, {variable.name: rows.variables[variable.name] for variable in term.variables}, results)
    return Columns(table, len(table["fit"]))
