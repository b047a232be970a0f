"""Survival curves and their bands, from a family's own distribution or from a Cox model's baseline."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.backends import DataShard
from lissom.design import Observations
from lissom.errors import InputError
from lissom.families import Family, Real
from lissom.families.functions import log
from lissom.fitting import Selection, evaluate
from lissom.fitting.hazards.baseline import Baseline
from lissom.fitting.hazards.event_times import strata_of
from lissom.inference.coefficients import check_dense_size
from lissom.inference.intervals import BAND, Coverage
from lissom.inference.means import moments_of
from lissom.inference.responses import generator_of_draws, selected_predictors
from lissom.matrices.binned import times_own_bin


def predicted_survival(selection: Selection, rows: Observations, times: Floats) -> Floats:
    """Rows by times."""
    return rows.aligned(np.exp(-_cumulative_hazards(selection, rows, times)))


@np.errstate(all="ignore")
def survival_table(selection: Selection, rows: Observations, times: Floats, coverage: Coverage) -> dict[str, Floats]:
    """A row for each input row and `time`. The band is symmetric in the logarithm of the cumulative hazard."""
    hazards, fit = _cumulative_hazards(selection, rows, times), selection.fit
    if fit.baseline:
        errors = _errors_with_baseline(selection, rows, fit.baseline, times)
    else:
        errors = moments_of(selection, rows, partial(_log_hazards, fit.family, times))[1]
    survival, errors = np.exp(-hazards), np.where((hazards > 0) & (hazards < np.inf), errors, 0.0)
    reach = np.exp(coverage.pointwise(fit) * errors)
    se = np.where(survival > 0, survival * hazards * errors, 0.0)
    band = survival, se, np.exp(-hazards * reach), np.exp(-hazards / reach)
    table = {name: rows.aligned(values).ravel() for name, values in zip(BAND, band, strict=True)}
    return {"time": np.resize(times, len(table["fit"]))} | table


def simulated_times(selection: Selection, rows: Observations, n: int, seed: Any) -> Floats:
    """n columns of draws from a Cox model. One that outlasts the last event is infinite."""
    levels = generator_of_draws(len(rows), n, seed).uniform(size=(len(rows), n))
    return survival_quantiles(selection, rows, levels, beyond=np.inf)


@np.errstate(all="ignore")
def survival_quantiles(selection: Selection, rows: Observations, q: Floats, *, beyond: float = np.nan) -> Floats:
    """Rows by q: the first time by which a Cox model's curve has fallen by q, or `beyond` if follow-up ends first."""
    baseline, eta = selection.fit.baseline, _predictors(selection, rows)[0]
    assert baseline is not None
    keys, strata = baseline.times.keys, _strata(baseline, rows)[:, None]
    reached = keys.real + 1j * baseline.cumulative
    bins = reached.searchsorted(strata + 1j * np.clip(-np.log1p(-q) * np.exp(-eta), 1e-300, 1e300))
    found = np.append(keys, np.nan)[bins]
    return rows.aligned(np.where(found.real == strata, found.imag, np.where(np.isnan(eta), np.nan, beyond)))


@np.errstate(all="ignore")
def _cumulative_hazards(selection: Selection, rows: Observations, times: Floats) -> Floats:
    check_dense_size("The survival curves", len(rows), len(times), "Ask for fewer times or rows.")
    fit, eta = selection.fit, _predictors(selection, rows)
    if not fit.baseline:
        return fit.family.cumulative_hazard(times, eta, fit.family.shape)
    strata, places = np.unique(_strata(fit.baseline, rows), return_inverse=True)
    return np.exp(np.log(fit.baseline.cumulative[fit.baseline.times.bins(strata[:, None], times)])[places] + eta[0])


def _log_hazards(family: Family, times: Floats, eta: Sequence[Real], shape: Sequence[Real]) -> list[Real]:
    return [log(family.cumulative_hazard(time, eta, shape)) for time in times]


def _errors_with_baseline(selection: Selection, rows: Observations, baseline: Baseline, times: Floats) -> Floats:
    """The standard errors of log H = log H0(t) + x'b, whose gradient is x - a for a = slopes / H0 (Tsiatis 1981)."""
    strata, places = np.unique(_strata(baseline, rows), return_inverse=True)
    errors = np.empty((len(rows), len(times)))
    for column, bins in enumerate(baseline.times.bins(strata[:, None], times).T):
        hazards = baseline.cumulative[bins]
        centres = np.nan_to_num(baseline.slopes[bins].T / hazards)
        pulls = selection.fit.covariance @ centres
        own = baseline.variances[bins] / hazards / hazards + (centres * pulls).sum(axis=0)
        [mixed] = evaluate(selection.fit, rows, _mixed, baseline, strata, selection.transform.expand(pulls).T)
        errors[:, column] = own[places] - 2 * mixed
    [forms] = evaluate(selection.fit, rows, _forms, selection)
    return np.sqrt(np.maximum(errors + forms[:, None], 0))


def _mixed(shard: DataShard, baseline: Baseline, strata: Integers, pulls: Floats) -> list[Floats]:
    places = strata.searchsorted(strata_of(shard.rows.variables, baseline.times.factors))
    return [times_own_bin(shard.matrix.cores[0], places, pulls)]


def _forms(shard: DataShard, selection: Selection) -> list[Floats]:
    return [shard.matrix.quadratic(selection.raw_covariance)[0, 0]]


def _strata(baseline: Baseline, rows: Observations) -> Integers:
    factors = baseline.times.factors
    strata = strata_of(rows.variables, factors)
    if not (is_known := np.isin(strata, baseline.times.keys.real[baseline.times.opens_stratum])).all():
        row = is_known.argmin()
        levels = " and ".join(f"{f.name} = {f.levels[f.read(rows.variables)[row]]!r}" for f in factors)
        raise InputError(f"No row was fitted in the stratum with {levels}, so it has no baseline hazard.")
    return strata


def _predictors(selection: Selection, rows: Observations) -> list[Floats]:
    """As columns."""
    return [eta[:, None] for eta in selected_predictors(selection, rows)]
