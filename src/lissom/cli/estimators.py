"""Either kind of saved model, as a function from a batch of rows to columns of estimates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lissom.cli.options import PredictOptions
from lissom.data import Columns, open_source, read_columns
from lissom.design.variables import Numeric
from lissom.errors import InputError
from lissom.fitting import Selection
from lissom.models.gam import GAM
from lissom.models.local_polynomial import LocalPolynomial


@dataclass(frozen=True)
class Estimator:
    """`is_date` says, of each numeric variable, whether it held dates when the model was fitted."""

    columns: Sequence[str]
    is_date: Mapping[str, bool]
    _estimate: Callable[[Columns], dict[str, Any]]

    def __call__(self, batch: Columns) -> dict[str, Any]:
        _check_dates(batch, self.is_date)
        return self._estimate(batch)


def estimator_for(model: GAM | LocalPolynomial, options: PredictOptions) -> Estimator:
    return _additive_estimator(model, options) if isinstance(model, GAM) else _local_estimator(model, options)


def _additive_estimator(model: GAM, options: PredictOptions) -> Estimator:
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

    columns = Selection.excluding(model._fit, () if extras else shared["exclude"]).columns
    is_date = {v.name: v.is_date for v in model._fit.design.layout.variables.values() if isinstance(v, Numeric)}
    return Estimator([*columns, *filter(None, [options.weights])], is_date, estimate)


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

    return Estimator(names, dict(zip(names, model.state.sample.dates, strict=True)), estimate)


def check_exact(batch: Columns, names: Sequence[str]) -> None:
    """A long id that was read as a number has lost digits, and would label the wrong row."""
    for name, values in batch.values.items():
        if name in names and isinstance(values, np.ndarray) and ((abs(values) >= 2**53) & (abs(values) < 1e40)).any():
            raise InputError(
                f"--keep {name}: numbers of 16 digits or more cannot be copied exactly. Store them as text."
            )


def _check_dates(batch: Columns, is_date: Mapping[str, bool]) -> None:
    """A spreadsheet's serial number, such as 45306, would pass for a date 70 years later."""
    for name, values in batch.values.items():
        is_changed = name in is_date and is_date[name] != (name in batch.dates)
        if is_changed and isinstance(values, np.ndarray) and not np.isnan(values).all():
            then, now = ("dates such as 2024-01-31", "numbers") if is_date[name] else ("numbers", "dates")
            raise InputError(f"Column {name!r} holds {now}, but the model was fitted to {then}. Save it that way.")
