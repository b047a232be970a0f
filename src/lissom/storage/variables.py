"""What a model learned of its columns and variables: their types, ranges and levels, and its functions' lessons."""

from dataclasses import asdict
from typing import Any, cast

import numpy as np

from lissom.arrays import LARGEST_VALUE
from lissom.data import ColumnType
from lissom.design import Specification
from lissom.design.lags import Lags
from lissom.design.variables import Categorical, Numeric, Variable
from lissom.families.responses import Classes
from lissom.formula.learning import LESSON_SIZE, Lesson, learning_calls
from lissom.storage.record import Record


def write_type(held: ColumnType) -> dict[str, Any]:
    return {"kind": held.kind, "zone": held.zone, "vague": held.is_vague}


def read_type(record: Record) -> ColumnType:
    kind = record["kind"].text(["numbers", "text", "dates", "durations"])
    return ColumnType(cast(Any, kind), record["zone"].text(), record["vague"].flag())


def read_response(record: Record, model: Specification) -> Categorical | None:
    stored, kind = record["response_factor"], model.family.response
    stored.require(stored or not isinstance(kind, Classes), "the classes of the response")
    if not stored:
        return None
    response = _read_factor(stored)
    kind.check_levels(response.name, response.levels)
    return response


def write_variable(variable: Variable) -> dict[str, Any]:
    if isinstance(variable, Categorical):
        levels = {"levels": variable.levels, "counts": np.array(variable.counts), "ordered": variable.is_ordered}
        return {"name": variable.name, "kind": "factor", **levels}
    kind = "date" if variable.is_date else "number"
    ends, lags = {"low": float(variable.low), "high": float(variable.high)}, variable.lags
    missing = None if variable.mean is None else {"mean": float(variable.mean), "share": variable.share_missing}
    matrix = lags and asdict(lags) | {"index": lags.index and np.array(lags.index)}
    return {"name": variable.name, "kind": kind, **ends, "matrix": matrix, "missing": missing}


def read_variable(record: Record) -> Variable:
    if (kind := record["kind"].text(["number", "date", "factor"])) == "factor":
        return _read_factor(record)
    low = record["low"].number(-LARGEST_VALUE, LARGEST_VALUE)
    high, lags = record["high"].number(low, LARGEST_VALUE), _read_lags(record["matrix"]) if record["matrix"] else None
    missing = (stored["mean"].number(low, high), stored["share"].number(0, 1)) if (stored := record["missing"]) else ()
    return Numeric(record["name"].text(), low, high, kind == "date", lags, *missing)


def _read_lags(record: Record) -> Lags:
    count = record["count"].integer(2)
    index = tuple(record["index"].floats(count).tolist()) if record["index"] else None
    return Lags(count, record["mean"].number(), record["has_constant_sum"].flag(), index)


def _read_factor(record: Record) -> Categorical:
    levels = record["levels"].texts(distinct=True)
    record["levels"].require(levels, "one or more levels")
    counts = tuple(record["counts"].integers(len(levels), low=1).tolist())
    return Categorical(record["name"].text(), levels, counts, bool(record["ordered"]) and record["ordered"].flag())


def read_lessons(record: Record, model: Specification) -> dict[str, Lesson]:
    entries = record.entries() if record else []
    lessons = {
        entry["call"].text(): tuple(entry["numbers"].floats(None, low=-1e300, high=1e300).tolist()) for entry in entries
    }
    for call in (call for variable in model.variables for call in learning_calls(variable.tree)):
        record.require(len(lesson := lessons.get(str(call), ())) == LESSON_SIZE, f"complete for {call}")
        low, high, _, variance, count = lesson
        record.require(low <= high and min(variance, count) >= 0, f"possible for {call}")
    return lessons
