"""A local polynomial model: its rows, its window, and how the window was chosen."""

from typing import Any

import numpy as np

from lissom.arrays import LARGEST_VALUE
from lissom.local.arguments import SELECTORS, Arguments
from lissom.local.bands import VARIANCES
from lissom.local.kernels import KERNELS
from lissom.local.likelihoods import LOSSES
from lissom.local.line.equations import HIGHEST_DEGREE
from lissom.local.results import LocalFit
from lissom.local.sample import MOST_COVARIATES, Sample
from lissom.local.search import Curve
from lissom.local.smoother import Setting
from lissom.storage.record import Record
from lissom.storage.variables import read_type, write_type

_SMALLEST = float(np.finfo(float).smallest_subnormal)
_RESPONSES = {"binomial": (0, 1), "poisson": (0, LARGEST_VALUE), "gamma": (_SMALLEST, LARGEST_VALUE)}


def write_local(arguments: Arguments, fit: LocalFit) -> dict[str, Any]:
    """The constructor's `arguments` are kept so that a refit chooses its window as the first fit did."""
    sample, curve = fit.sample, fit.curve
    return {
        "options": vars(arguments),
        "window": vars(fit.setting) | {"bridged": fit.is_bridged},
        "search": curve and {"candidates": curve.candidates, "scores": curve.scores, "best": int(curve.best)},
        "variance": fit.variance,
        "allows_for_bias": fit.allows_for_bias,
        "rows": {
            "x": sample.x,
            "y": sample.y,
            "weights": sample.weights,
            "robustness": fit.robustness,
            "groups": sample.groups,
            "gap": sample.gap,
            "used": sample.kept,
        },
        "x_names": sample.x_names,
        "x_types": list(map(write_type, sample.types)),
        "x_is_named": sample.named,
        "y_name": sample.y_name,
        "table_library": sample.table_kind,
    }


def read_local(document: Record) -> tuple[Arguments, LocalFit]:
    arguments, robustness = _read_arguments(document["options"]), None
    sample = _read_sample(document, arguments.family)
    if stored := document["rows"]["robustness"]:
        robustness = stored.floats(len(sample.y), low=0, high=1)
        stored.require((sample.weights / sample.weights.max() * robustness).any(), "positive for some row")
        stored.require(arguments.family == "gaussian", "null unless the family is Gaussian")
    curve = _read_curve(document["search"]) if document["search"] else None
    setting, is_bridged = _read_window(document["window"], len(sample.x_names)), document["window"]["bridged"].flag()
    band = document["variance"].text(VARIANCES), bool(stated := document["allows_for_bias"]) and stated.flag()
    return arguments, LocalFit(sample, setting, robustness, curve, arguments.family, is_bridged, *band)


def _read_arguments(options: Record) -> Arguments:
    bandwidth = options["bandwidth"]
    return Arguments(
        degree="cv" if options["degree"].value == "cv" else options["degree"].integer(0, HIGHEST_DEGREE),
        kernel=options["kernel"].text(KERNELS) if options["kernel"] else None,
        bandwidth=bandwidth.text(SELECTORS) if isinstance(bandwidth.value, str) else _read_bandwidth(bandwidth, None),
        span="cv" if options["span"].value == "cv" else _positive(options["span"], 1),
        robust=options["robust"].flag(),
        family=options["family"].text(LOSSES),
    )


def _read_sample(document: Record, family: str) -> Sample:
    rows, names = document["rows"], document["x_names"].texts(distinct=True)
    document["x_names"].require(1 <= len(names) <= MOST_COVARIATES, f"1 to {MOST_COVARIATES} names")
    kept = rows["used"].flags(None)
    n_rows = int(np.count_nonzero(kept))
    rows["used"].require(n_rows, "true for some row")
    low, high = _RESPONSES.get(family, (-LARGEST_VALUE, LARGEST_VALUE))
    return Sample(
        x=rows["x"].floats(n_rows, len(names), low=-LARGEST_VALUE, high=LARGEST_VALUE),
        y=rows["y"].floats(n_rows, low=low, high=high),
        weights=rows["weights"].floats(n_rows, low=_SMALLEST, high=LARGEST_VALUE),
        kept=kept,
        x_names=names,
        y_name=document["y_name"].text(),
        named=document["x_is_named"].flag(),
        types=tuple(map(read_type, document["x_types"].entries(len(names)))),
        table_kind=document["table_library"].text(),
        groups=rows["groups"].integers(n_rows, high=n_rows - 1) if rows["groups"] else None,
        gap=rows["gap"].number(0, LARGEST_VALUE),
    )


def _read_bandwidth(record: Record, dimension: int | None) -> float | tuple[float, ...] | None:
    if isinstance(record.value, list):
        return tuple(entry.number(_SMALLEST) for entry in record.entries(dimension))
    return _positive(record, 1e308)


def _read_window(record: Record, dimension: int) -> Setting:
    bandwidth, span = _read_bandwidth(record["bandwidth"], dimension), _positive(record["span"], 1)
    record.require((bandwidth is None) != (span is None), "either a bandwidth or a span")
    return Setting(record["degree"].integer(0, HIGHEST_DEGREE), record["kernel"].text(KERNELS), bandwidth, span)


def _read_curve(record: Record) -> Curve:
    candidates = record["candidates"].floats(None, low=_SMALLEST)
    scores = record["scores"].floats(len(candidates), low=0, high=np.inf)
    return Curve(candidates, scores, record["best"].integer(0, len(candidates) - 1))


def _positive(record: Record, most: float) -> float | None:
    return record.number(_SMALLEST, most) if record else None
