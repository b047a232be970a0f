"""The variables that a search may use, from a table as it comes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import ROUND_FLOOR, Context

import numpy as np

from lissom.arrays import NARROWEST_RANGE, Floats
from lissom.data import Column, Columns, Factor, missing_in
from lissom.data.levels import as_numbers
from lissom.data.times import parse_time
from lissom.formula import parse_formula
from lissom.formula.calendar import AS_DATE
from lissom.formula.nodes import Name, Number
from lissom.selection.bins import Bins

_ROW_LABEL = re.compile(r"(?i:(.*[ _.])?(id|key|index|row|rownames)|unnamed: \d+|__index_level_\d+__|)|.*[a-z](Id|ID)")
_MOSTLY = 0.9
_LONG_TAIL = 1.0  # in skewness
_FEWEST_TO_TAME = 10  # distinct values
_MOST_CODES = 30  # texts such as 1.1 and 1.2; more of them are measurements
_TAIL_SHARE = 0.005
_DAYS_IN_YEAR = 365


@dataclass(frozen=True, eq=False)
class Feature:
    """A column or a part of a date. `tamed` is the same with its long tail and its outliers drawn in."""

    column: str
    text: str
    tamed: str
    is_factor: bool
    size: int  # its distinct values
    bins: Bins
    shapes: tuple[str, ...] = ()
    n_merged: int = 0  # distinct values that the tamed form loses

    @property
    def can_bend(self) -> bool:
        return not self.is_factor and self.size > 2


def read_features(columns: Columns, shapes: Mapping[str, tuple[str, ...]]) -> tuple[list[Feature], dict[str, str]]:
    """The features, and why each other column has none. Of copies, one that has a shape is kept."""
    features, unused, seen = list[Feature](), {}, dict[bytes, str]()
    for name in sorted(columns.values, key=lambda name: name not in shapes):
        column = columns[name]
        if reason := _why_useless(name, column):
            unused[name] = reason
        elif (first := seen.setdefault(_fingerprint(column), name)) != name:
            unused[name] = f"a copy of {first}"
        else:
            features += _features_of(name, columns, shapes.get(name, ()))
    return features, unused


def _why_useless(name: str, column: Column) -> str | None:
    values = column.codes if isinstance(column, Factor) else column
    counts = np.unique(values, return_counts=True)[1]
    if len(counts) < 2:
        return "constant"
    if isinstance(column, Factor):
        hardly_repeats = np.sum(counts == 1) > _MOSTLY * np.sum(~missing_in(column))
        return "an identifier" if hardly_repeats and not _converter(column) else None
    if 0 < np.nanmax(column) - np.nanmin(column) < NARROWEST_RANGE:
        return "nearly constant"
    # Whole numbers that never repeat may as well be years or prices, so only the name can tell.
    is_label = counts.max() == 1 and (column == np.rint(column)).all() and _ROW_LABEL.fullmatch(name)
    return "an identifier" if is_label else None


def _fingerprint(column: Column) -> bytes:
    """Factors have the same one if they group the rows alike."""
    if not isinstance(column, Factor):
        return column.tobytes()
    _, firsts, codes = np.unique(column.codes, return_index=True, return_inverse=True)
    return b"levels" + firsts[codes].tobytes()


def _features_of(name: str, columns: Columns, shapes: tuple[str, ...]) -> Iterator[Feature]:
    text, column = str(Name(0, name)), columns[name]
    if function := _converter(column):
        column = _evaluated(f"{function}({text})", columns)
    feature = _feature(name, f"{function}({text})" if function else text, column)
    if function in AS_DATE or (name in columns.dates and not shapes):
        parts = (_feature(name, part, _evaluated(part, columns)) for part in _parts_of_date(text, np.asarray(column)))
        yield from (feature, *(part for part in parts if 1 < part.size < feature.size))
    elif shapes or feature.is_factor or columns.type_of(name).is_time or feature.size <= _FEWEST_TO_TAME:
        yield replace(feature, shapes=shapes)
    else:
        tamed = _tamed(feature.text, np.asarray(column)[is_known := ~missing_in(column)])
        size = len(np.unique(np.asarray(_evaluated(tamed, columns))[is_known]))
        yield replace(feature, tamed=tamed, n_merged=feature.size - size)


def _feature(name: str, text: str, column: Column) -> Feature:
    if isinstance(column, Factor):
        return Feature(name, text, text, True, len(np.unique(column.codes)), Bins.of_levels(column))
    return Feature(name, text, text, False, len(np.unique(column[~np.isnan(column)])), Bins.of_numbers(column))


def _converter(column: Column) -> str | None:
    """The function that reads text which spells dates or measurements. Whole numbers could be codes."""
    if not isinstance(column, Factor):
        return None
    if all(isinstance(parse_time(text), datetime) for text in column.levels):
        return "as.POSIXct" if any(":" in text for text in column.levels) else "as.Date"
    numbers = as_numbers(column.levels) if column.order == "text" and len(column.levels) > _MOST_CODES else None
    return "as.numeric" if numbers is not None and (numbers % 1).any() else None


def _parts_of_date(text: str, days: Floats) -> list[str]:
    """A season can be told from a trend only once it has come round again."""
    has_seasons = np.nanmax(days) - np.nanmin(days) > 1.5 * _DAYS_IN_YEAR
    return [f"factor(weekday({text}))", f"hour({text})", *[f"yday({text})"] * bool(has_seasons)]


def _evaluated(text: str, columns: Columns) -> Column:
    return parse_formula(f"~ {text}").terms[0].variables[0].evaluate(columns)


def _tamed(text: str, x: Floats) -> str:
    """The least skewed of x, its root and its logarithm, held within the bulk of its values if some lie far out.

    Roots and logarithms always get a floor, so that they are defined for any new row.
    """
    x = np.sort(x)
    floor, template, values = None, "{}", x
    if x[0] >= 0 and _skewness(_bulk(x)) > _LONG_TAIL:
        shift = 0.0 if x[0] else _rounded(float(np.quantile(x[x > 0], 0.1)))
        logarithm = f"log({{}} + {Number(0, shift)})" if shift else "log({})"
        options = [(0.0, "sqrt({})", np.sqrt(x)), (_rounded(x[0]), logarithm, np.log(x + shift))]
        floor, template, values = min(options, key=lambda option: abs(_skewness(_bulk(option[2]))))
    cut, reach = int(_TAIL_SHARE * len(x)), np.ptp(_bulk(values)) / 2
    if 0 < reach < values[cut] - values[0]:
        floor = _rounded(x[cut], within=x[-1 - cut] - x[cut])
    if 0 < reach < values[-1] - values[-1 - cut]:
        text = f"pmin({text}, {Number(0, -_rounded(-x[-1 - cut], within=x[-1 - cut] - x[cut]))})"
    return template.format(text if floor is None else f"pmax({text}, {Number(0, floor)})")


def _bulk(ascending: Floats) -> Floats:
    cut = int(_TAIL_SHARE * len(ascending))
    return ascending[cut : len(ascending) - cut]


def _skewness(values: Floats) -> float:
    standard = (values - values.mean()) / (values.std() or 1.0)
    return float(np.mean(standard**3))


def _rounded(value: float, within: float = np.inf) -> float:
    """Downward, to two digits, or as many more as it takes to move by only a small part of `within`."""
    digits = 2 + int(np.ceil(np.log10(max(abs(value) / within, 1.0))))
    return float(Context(digits, ROUND_FLOOR).create_decimal(repr(float(value)))) + 0.0
