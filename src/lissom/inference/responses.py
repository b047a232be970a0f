"""Predictions from a selection of terms, with one value for each input row."""

from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.design import Observations
from lissom.design.labels import distinct_labels
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.errors import InputError
from lissom.families import Family
from lissom.families.responses import Classes
from lissom.fitting import Selection, evaluate
from lissom.inference.arguments import check_count, generator
from lissom.inference.coefficients import check_dense_size
from lissom.inference.effects import term_contributions
from lissom.inference.intervals import query_means

_DRAWS_AT_ONCE = 1_000_000


def predicted_mean(selection: Selection, rows: Observations, scale: str) -> Floats:
    eta = selected_predictors(selection, rows)
    if scale == "link":
        return rows.aligned(eta[0])
    query_means(selection, rows, means := selection.fit.family.mean(eta))
    return rows.aligned(means)


def predicted_parameters(selection: Selection, rows: Observations) -> dict[str, Floats]:
    parameters = selection.fit.family.parameters(selected_predictors(selection, rows), selection.fit.noise_scale)
    return {name: rows.aligned(values) for name, values in parameters.items()}


def predicted_terms(selection: Selection, rows: Observations) -> dict[str, Floats]:
    """With the intercept and the offset, so that a predictor is the sum of its columns."""
    contributions = term_contributions(selection.fit, list(selection.terms), rows)
    table = {term.label: values for term, values in zip(selection.terms, contributions, strict=True)}
    offsets = {f"offset.{k}" if k else "offset": offset for k, offset in enumerate(rows.offsets) if offset is not None}
    table |= dict(zip(distinct_labels(offsets, taken=table), offsets.values(), strict=True))
    return {name: rows.aligned(np.array(values)) for name, values in table.items()}


def generator_of_draws(n_rows: int, n: int, seed: Any) -> np.random.Generator:
    """For n draws in each row, unless that is too many."""
    check_count("n", n, 1)
    check_dense_size("The draws", n_rows, n, "Lower n.")
    return np.random.default_rng() if seed is None else generator(seed)


@np.errstate(all="ignore")
def simulated_responses(selection: Selection, rows: Observations, n: int, seed: Any) -> Floats:
    """n columns of draws from the fitted distribution of each row."""
    rng = generator_of_draws(len(rows), n, seed)
    fit, eta, draws = selection.fit, selected_predictors(selection, rows), np.empty((len(rows), n))
    for first in range(0, len(rows), count := max(_DRAWS_AT_ONCE // n, 1)):
        block = slice(first, first + count)
        weights = None if rows.weights is None else np.repeat(rows.weights[block], n)
        repeated = [np.repeat(predictor[block], n) for predictor in eta]
        draws[block] = fit.family.sample(rng, weights, repeated, fit.noise_scale).reshape(-1, n)
    return _as_responses(fit.family, rows.aligned(draws))


@np.errstate(all="ignore")
def predicted_quantiles(selection: Selection, rows: Observations, q: Floats) -> Floats:
    """Rows by q, of the fitted distribution."""
    family, eta = selection.fit.family, selected_predictors(selection, rows)
    if family.response == Classes(ordered=False):
        raise InputError("Classes without an order have no quantiles. Use their probabilities, from predict().")
    if set(q.tolist()) <= set(fitted := family.quantile_levels):
        return rows.aligned(family.mean(eta).reshape(-1, len(fitted))[:, [fitted.index(level) for level in q]])
    columns = [family.quantile(level, rows.weights, eta, selection.fit.noise_scale) for level in q.tolist()]
    return _as_responses(family, rows.aligned(np.column_stack(columns)))


def _as_responses(family: Family, values: Floats) -> Any:
    """Classes go by their labels. A row that lacks a result has NaN among numbers, and None among other labels."""
    if not family.classes:
        return values
    labels = family.class_labels
    labels = np.append(labels, np.nan) if labels.dtype.kind in "bi" else np.append(labels, np.array(None))
    return labels[np.nan_to_num(values, nan=-1).astype(np.intp)]


def selected_predictors(selection: Selection, rows: Observations) -> list[Floats]:
    """Each linear predictor, offsets included."""
    return evaluate(selection.fit, rows, linear_predictors, selection.raw_coefficients)
