"""Either kind of saved model, as a function from a batch of rows to columns of estimates."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lissom.cli.predict_options import PredictOptions
from lissom.data import Columns, Source, number_label, open_source, read_columns
from lissom.errors import InputError
from lissom.models.gam import GAM
from lissom.models.local_polynomial import LocalPolynomial

if TYPE_CHECKING:
    from lissom.crossval import Conformal


class Estimator(NamedTuple):
    columns: Sequence[str]
    estimate: Callable[[Columns], dict[str, Any]]


def estimator_for(model: "GAM | LocalPolynomial | Conformal", options: PredictOptions, source: Source) -> Estimator:
    if isinstance(model, GAM):
        return _additive_estimator(model, options, source)
    if isinstance(model, LocalPolynomial):
        return _local_estimator(model, options)
    if options not in (PredictOptions(), PredictOptions(interval="prediction")):
        raise InputError(f"This file gives conformal intervals at the level {model.level:g}, and takes no such option.")
    return Estimator(model.input_columns(), model.interval)


def _additive_estimator(model: GAM, options: PredictOptions, source: Source) -> Estimator:
    if options.derivative or options.variance or options.bias_corrected:
        raise InputError("--derivative, --variance and --bias-corrected apply only to a model from lissom smooth.")
    shared: dict[str, Any] = {"scale": options.scale, "exclude": options.exclude or (), "unknown": options.unknown}
    extras, family = options.terms or options.parameters, model.family

    def estimate(batch: Columns) -> dict[str, Any]:
        if options.interval is None:
            table = {"fit": model.predict(batch, **shared)}
        else:
            coverage: dict[str, Any] = {"kind": options.interval, "level": options.level, "seed": options.seed}
            weights = options.weights if options.interval == "prediction" else None
            table = model.interval(batch, weights=weights, **coverage, **shared)
        if family.outputs and options.scale == "response":
            key, labels = family.outputs
            arrays = {name: np.reshape(table[name], (-1, len(labels))) for name in table if name != key}
            table = _side_by_side(arrays, family.classes or map(number_label, labels))
        if options.quantile:
            quantiles = model.quantiles(batch, options.quantile, exclude=shared["exclude"], weights=options.weights)
            table |= _side_by_side({"quantile": quantiles}, map(number_label, options.quantile))
        if options.time:
            table |= _side_by_side(_survival(model, batch, options), map(number_label, options.time))
        if options.parameters:
            table |= model.predict_parameters(batch)
        if options.terms:
            table |= {f"term_{label}": values for label, values in model.predict_terms(batch).items()}
        return table

    finds_weights = (options.interval == "prediction" or options.quantile) and not options.weights
    columns = model.input_columns(() if extras else shared["exclude"], weights_in=source if finds_weights else None)
    if options.time or options.quantile:
        columns += [name for factor in model.specification.formulas[0].strata for name in factor.columns]
    return Estimator(list(dict.fromkeys([*columns, *filter(None, [options.weights])])), estimate)


def _survival(model: GAM, batch: Columns, options: PredictOptions) -> dict[str, Any]:
    """Arrays of rows by times."""
    times, exclude = options.time or [], options.exclude or ()
    if options.interval != "confidence":
        return {"survival": model.survival(batch, times, exclude=exclude)}
    band = model.survival_interval(batch, times, level=options.level, exclude=exclude)
    names = {"survival": "fit", "survival_lower": "lower", "survival_upper": "upper"}
    return {name: np.reshape(band[key], (-1, len(times))) for name, key in names.items()}


def _side_by_side(arrays: dict[str, Any], labels: Iterable[str]) -> dict[str, Any]:
    """A column for each label of each array, so that the output keeps one row for each row of the input."""
    return {f"{name}_{label}": values[:, k] for k, label in enumerate(labels) for name, values in arrays.items()}


def _local_estimator(model: LocalPolynomial, options: PredictOptions) -> Estimator:
    if options.interval not in (None, "confidence"):
        raise InputError(f"--interval is {options.interval!r}, but a local polynomial has only confidence intervals.")
    if options.exclude or options.terms or options.parameters:
        raise InputError("--exclude, --terms and --parameters apply only to a model from lissom fit.")
    if options.quantile or options.time:
        raise InputError("--quantile and --time apply only to a model from lissom fit.")
    names, orders = model.state.sample.x_names, options.derivative or [0]
    shared: dict[str, Any] = {"derivative": orders[0] if len(orders) == 1 else tuple(orders), "scale": options.scale}
    band: dict[str, Any] = {"variance": options.variance, "bias_corrected": options.bias_corrected}

    def estimate(batch: Columns) -> dict[str, Any]:
        x = open_source(read_columns(batch, names))
        if options.interval is None:
            return {"fit": model.predict(x, **shared)}
        table = model.interval(x, options.level, **shared, **band)
        return {name: table[name] for name in ("fit", "se", "lower", "upper")}

    return Estimator(names, estimate)
