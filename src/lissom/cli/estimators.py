"""Either kind of saved model, as a function from a batch of rows to columns of estimates."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lissom.cli.predict_options import PredictOptions
from lissom.data import Columns, Source, open_source, read_columns
from lissom.errors import InputError
from lissom.models.gam import GAM
from lissom.models.local_polynomial import LocalPolynomial


class Estimator(NamedTuple):
    columns: Sequence[str]
    estimate: Callable[[Columns], dict[str, Any]]


def estimator_for(model: GAM | LocalPolynomial, options: PredictOptions, source: Source) -> Estimator:
    return _additive_estimator(model, options, source) if isinstance(model, GAM) else _local_estimator(model, options)


def _additive_estimator(model: GAM, options: PredictOptions, source: Source) -> Estimator:
    if options.derivative:
        raise InputError("--derivative applies only to a model from lissom smooth; leave it out.")
    shared: dict[str, Any] = {"scale": options.scale, "exclude": options.exclude or ()}
    extras = options.terms or options.parameters

    def estimate(batch: Columns) -> dict[str, Any]:
        if options.interval is None:
            table = {"fit": model.predict(batch, **shared)}
        else:
            coverage: dict[str, Any] = {"kind": options.interval, "level": options.level, "seed": options.seed}
            table = model.interval(batch, weights=options.weights, **coverage, **shared)
        if options.parameters:
            table |= model.predict_parameters(batch)
        if options.terms:
            table |= {f"term_{label}": values for label, values in model.predict_terms(batch).items()}
        return table

    finds_weights = options.interval == "prediction" and not options.weights
    columns = model.input_columns(() if extras else shared["exclude"], weights_in=source if finds_weights else None)
    return Estimator(list(dict.fromkeys([*columns, *filter(None, [options.weights])])), estimate)


def _local_estimator(model: LocalPolynomial, options: PredictOptions) -> Estimator:
    if options.interval not in (None, "confidence"):
        raise InputError(f"--interval is {options.interval!r}, but a local polynomial has only confidence intervals.")
    if options.exclude or options.terms or options.parameters or options.scale != "response":
        raise InputError("--exclude, --terms, --parameters and --scale apply only to a model from lissom fit.")
    names, orders = model.state.sample.x_names, options.derivative or [0]
    derivative = orders[0] if len(orders) == 1 else tuple(orders)

    def estimate(batch: Columns) -> dict[str, Any]:
        x = open_source(read_columns(batch, names))
        if options.interval is None:
            return {"fit": model.predict(x, derivative)}
        table = model.interval(x, options.level, derivative=derivative)
        return {name: table[name] for name in ("fit", "se", "lower", "upper")}

    return Estimator(names, estimate)
