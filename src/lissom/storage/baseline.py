"""A Cox model's baseline hazard."""

from typing import Any

import numpy as np

from lissom.arrays import Integers
from lissom.design import Design, Specification
from lissom.fitting.hazards.baseline import Baseline
from lissom.fitting.hazards.event_times import EventTimes, as_keys, strata_factors
from lissom.storage.matrices import term_order
from lissom.storage.record import Record


def write_baseline(baseline: Baseline, order: Integers) -> dict[str, Any]:
    assert baseline.means is not None
    return {
        "strata": baseline.times.keys.real.astype(np.int64),
        "times": baseline.times.keys.imag,
        "events": baseline.events,
        "at_risk": baseline.totals,
        "means": baseline.means[:, order],
    }


def read_baseline(record: Record, model: Specification, design: Design) -> Baseline:
    strata, factors, order = record["strata"].integers(None), strata_factors(model, design.layout), term_order(design)
    record["strata"].require(len(factors) == len(model.formulas[0].strata), "of factors")
    size = len(strata)
    times = EventTimes(factors, keys := as_keys(strata, record["times"].floats(size, low=-np.inf)))
    is_sorted = size and (keys[1:] > keys[:-1]).all()
    opens = np.array_equal(times.opens_stratum, np.diff(strata, prepend=-1) != 0)
    record["times"].require(is_sorted and opens, "ascending in each stratum, from minus infinity")
    events, totals = record["events"].floats(size, low=0), record["at_risk"].floats(size, low=5e-324)
    return Baseline(times, events, totals, record["means"].floats(size, len(order))[:, order.argsort()])
