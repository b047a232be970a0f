"""Predictions from a selection of terms, with one value for each input row."""

from typing import Any

import numpy as np

from lissom.arrays import Floats
from lissom.design import Observations
from lissom.design.labels import distinct_labels
from lissom.engine.likelihood.row_sums import linear_predictors
from lissom.fitting import Selection, evaluate
from lissom.inference.arguments import check_count, generator
from lissom.inference.coefficients import check_dense_size
from lissom.inference.effects import term_contributions

_DRAWS_AT_ONCE = 1_000_000


def predicted_mean(selection: Selection, rows: Observations, scale: str) -> Floats:
    eta = _predictors(selection, rows)
    return rows.aligned(eta[0] if scale == "link" else selection.fit.family.mean(eta))


def predicted_parameters(selection: Selection, rows: Observations) -> dict[str, Floats]:
    parameters = selection.fit.family.parameters(_predictors(selection, rows), selection.fit.scale)
    return {name: rows.aligned(values) for name, values in parameters.items()}


def predicted_terms(selection: Selection, rows: Observations) -> dict[str, Floats]:
    """With the intercept and the offset, so that a predictor is the sum of its columns."""
    contributions = term_contributions(selection.fit, list(selection.terms), rows)
    table = {term.label: values for term, values in zip(selection.terms, contributions, strict=True)}
    offsets = {f"offset.{k}" if k else "offset": offset for k, offset in enumerate(rows.offsets) if offset is not None}
    table |= dict(zip(distinct_labels(offsets, taken=table), offsets.values(), strict=True))
    return {name: rows.aligned(np.array(values)) for name, values in table.items()}


@np.errstate(all="ignore")
def simulated_responses(selection: Selection, rows: Observations, n: int, seed: Any) -> Floats:
    """n columns of draws from the fitted distribution of each row."""
    check_count("n", n, 1)
    check_dense_size("The draws", len(rows), n, "Lower n.")
    rng = np.random.default_rng() if seed is None else generator(seed)
    fit, eta, draws = selection.fit, _predictors(selection, rows), np.empty((len(rows), n))
    for first in range(0, len(rows), count := max(_DRAWS_AT_ONCE // n, 1)):
        block = slice(first, first + count)
        weights = None if rows.weights is None else np.repeat(rows.weights[block], n)
        draws[block] = fit.family.sample(rng, weights, [np.repeat(e[block], n) for e in eta], fit.scale).reshape(-1, n)
    return rows.aligned(draws)


def _predictors(selection: Selection, rows: Observations) -> list[Floats]:
    return evaluate(selection.fit, rows, linear_predictors, selection.raw_coefficients)
