"""Conformal intervals in a model file: the model, its folds' fits, their scaled errors, and the model of the noise."""

from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.crossval.noise import PREDICTION, Noise
from lissom.crossval.refit.fold_fit import FoldFit, fixed_factors
from lissom.fitting import Fit
from lissom.models.fitted import Fitted
from lissom.models.gam import GAM
from lissom.storage.archive import FilePath, write_model
from lissom.storage.design import read_design, write_design
from lissom.storage.matrices import term_order
from lissom.storage.record import Record
from lissom.storage.solution import read_floor
from lissom.storage.terms import read_layout, write_layout


class Errors(NamedTuple):
    """The held-out rows' absolute errors over their expected sizes, in rising order, with their folds and masses."""

    sizes: Floats
    folds: Integers
    masses: Floats


def save_conformal(
    path: FilePath, level: float, model: Fitted, fits: list[FoldFit], errors: Errors, noise: Noise | None
) -> None:
    content = {
        "level": level,
        "model": model.document(),
        "fits": [_write_fits(list(same)) for _, same in groupby(fits, lambda fit: id(fit.layout))],
        "errors": errors._asdict(),
        "noise": noise and {"inputs": noise.inputs, "model": noise.model.state.document()},
    }
    write_model(path, "conformal", content)


def read_conformal(document: Record) -> tuple[float, Fitted, list[FoldFit], Errors, Noise | None]:
    model, level, stored = Fitted.read(document["model"]), document["level"].number(0, 1), document["errors"]
    whole = model.fit
    document["model"].require(whole.family.response.is_one_number, "of a response that is one number")
    fits = [fit for entry in document["fits"].entries() for fit in _read_fits(entry, whole)]
    sizes = stored["sizes"].floats(None, low=0)
    stored["sizes"].require(len(sizes) and (np.diff(sizes) >= 0).all() and 0 < level < 1, "in rising order")
    folds, masses = (
        stored["folds"].integers(len(sizes), high=len(fits) - 1),
        stored["masses"].floats(len(sizes), low=0, high=1),
    )
    return level, model, fits, Errors(sizes, folds, masses), _read_noise(document["noise"], whole)


def _write_fits(fits: list[FoldFit]) -> dict[str, Any]:
    """Folds that share one basis."""
    design = fits[0].design
    return {
        "columns": write_layout(design.layout),
        "design": write_design(design),
        "coefficients": np.array([fit.coefficients for fit in fits])[:, term_order(design)],
        "shape_estimates": np.array([fit.family.shape for fit in fits], float),
        "log_floors": [fit.family.log_floor for fit in fits] if fits[0].family.models_spread else None,
        "level_counts": [np.array([fit.factors[k].counts for fit in fits]) for k in range(len(fits[0].factors))],
    }


def _read_fits(record: Record, whole: Fit) -> list[FoldFit]:
    design = read_design(record["design"], read_layout(record["columns"], whole.model, None))
    coefficients = record["coefficients"].floats(None, design.transform.size)[:, term_order(design).argsort()]
    shapes = record["shape_estimates"].floats(len(coefficients), whole.family.n_shape, low=-700, high=700)
    floors = record["log_floors"].entries(len(shapes)) if record["log_floors"] else None
    factors, counts = fixed_factors(design.layout), []
    for factor, entry in zip(factors, record["level_counts"].entries(len(factors)), strict=True):
        counts.append(entry.integers(len(coefficients), len(factor.levels)))
        entry.require(counts[-1].any(axis=1).all(), "of one row or more in each fold")

    def fit(k: int) -> FoldFit:
        own = tuple(replace(f, counts=tuple(each[k].tolist())) for f, each in zip(factors, counts, strict=True))
        family, is_flat = whole.model.family.with_shape(shapes[k]), whole.options.extrapolate == "flat"
        family = family.with_floor(read_floor(floors[k], family)) if floors else family
        return FoldFit(design, coefficients[k], family, np.nan, own, is_flat)

    return [fit(k) for k in range(len(coefficients))]


def _read_noise(record: Record, whole: Fit) -> Noise | None:
    if not record:
        return None
    inputs, known = record["inputs"].texts(), [PREDICTION, *whole.design.layout.variables, *whole.model.columns]
    record["inputs"].require(set(inputs) <= set(known), "variables of the model")
    return Noise(GAM.from_state(Fitted.read(record["model"])), inputs)
