"""A local polynomial model: its rows, its window, and how the window was chosen."""

from typing import Any, NamedTuple

import numpy as np

from lissom.arrays import LARGEST_VALUE, Floats
from lissom.local.inputs import HIGHEST_DEGREE, MOST_COVARIATES, Sample
from lissom.local.kernels import KERNELS
from lissom.local.search import Curve
from lissom.local.smoother import Setting
from lissom.storage.archive import FilePath, write_model
from lissom.storage.record import Record

_SMALLEST = float(np.finfo(float).smallest_subnormal)


class SavedLocal(NamedTuple):
    """`arguments` are the constructor's, so that a refit chooses its window as the first fit did."""

    arguments: dict[str, Any]
    sample: Sample
    setting: Setting
    robustness: Floats | None
    curve: Curve | None


def save_local(path: FilePath, model: SavedLocal) -> None:
    arguments, sample, setting, robustness, curve = model
    content = {
        "options": {name: arguments[name] for name in ("degree", "kernel", "bandwidth", "span", "robust")},
        "window": {
            "degree": int(setting.degree),
            "kernel": setting.kernel,
            "bandwidth": setting.bandwidth,
            "span": setting.span,
        },
        "search": curve and {"candidates": curve.candidates, "scores": curve.scores, "best": int(curve.best)},
        "rows": {
            "x": sample.x,
            "y": sample.y,
            "weights": sample.weights,
            "robustness": robustness,
            "used": sample.kept,
        },
        "x_names": sample.x_names,
        "x_is_date": sample.dates,
        "x_is_named": sample.named,
        "y_name": sample.y_name,
        "table_library": sample.table_kind,
    }
    write_model(path, "local_polynomial", content)


def read_local(document: Record) -> SavedLocal:
    options, sample, robustness = document["options"], _read_sample(document), None
    arguments = {
        "degree": options["degree"].integer(0, HIGHEST_DEGREE),
        "kernel": options["kernel"].text(KERNELS) if options["kernel"] else None,
        "bandwidth": _positive(options["bandwidth"], 1e308),
        "span": "cv" if options["span"].value == "cv" else _positive(options["span"], 1),
        "robust": options["robust"].flag(),
    }
    if stored := document["rows"]["robustness"]:
        robustness = stored.floats(len(sample.y), low=0, high=1)
        stored.require((sample.weights / sample.weights.max() * robustness).any(), "positive for some row")
    curve = _read_curve(document["search"]) if document["search"] else None
    return SavedLocal(arguments, sample, _read_window(document["window"]), robustness, curve)


def _read_sample(document: Record) -> Sample:
    rows, names = document["rows"], document["x_names"].texts(distinct=True)
    document["x_names"].require(1 <= len(names) <= MOST_COVARIATES, f"1 to {MOST_COVARIATES} names")
    kept = rows["used"].flags(None)
    n_rows = int(np.count_nonzero(kept))
    rows["used"].require(n_rows, "true for some row")
    return Sample(
        x=rows["x"].floats(n_rows, len(names), low=-LARGEST_VALUE, high=LARGEST_VALUE),
        y=rows["y"].floats(n_rows, low=-LARGEST_VALUE, high=LARGEST_VALUE),
        weights=rows["weights"].floats(n_rows, low=_SMALLEST, high=LARGEST_VALUE),
        kept=kept,
        x_names=names,
        y_name=document["y_name"].text(),
        named=document["x_is_named"].flag(),
        dates=tuple(entry.flag() for entry in document["x_is_date"].entries(len(names))),
        table_kind=document["table_library"].text(),
    )


def _read_window(record: Record) -> Setting:
    bandwidth, span = _positive(record["bandwidth"], 1e308), _positive(record["span"], 1)
    record.require((bandwidth is None) != (span is None), "either a bandwidth or a span")
    return Setting(record["degree"].integer(0, HIGHEST_DEGREE), record["kernel"].text(KERNELS), bandwidth, span)


def _read_curve(record: Record) -> Curve:
    candidates = record["candidates"].floats(None, low=_SMALLEST)
    scores = record["scores"].floats(len(candidates), low=0, high=np.inf)
    return Curve(candidates, scores, record["best"].integer(0, len(candidates) - 1))


def _positive(record: Record, most: float) -> float | None:
    return record.number(_SMALLEST, most) if record else None
