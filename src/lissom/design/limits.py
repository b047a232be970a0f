"""The largest and most lopsided models that lissom takes on. Each is refused before its memory is allocated."""

from lissom.arrays import Floats
from lissom.errors import InputError

MOST_CORE_COEFFICIENTS = 6000
MOST_RAW_COLUMNS = 12_000
MOST_BORDER_ENTRIES = 200_000_000
MOST_STRETCH = 30_000


def check_core_size(count: int, label: str, limit: int = MOST_CORE_COEFFICIENTS) -> None:
    if count > limit:
        raise InputError(
            f"With {label} the model has at least {count:,} columns, over the limit of {limit:,}. Lower k, merge "
            "levels, or make the largest factor a random effect, s(g, bs='re'), whose levels do not count."
        )


def check_border_size(entries: int, label: str) -> None:
    if entries > MOST_BORDER_ENTRIES:
        raise InputError(
            f"The columns of {label} times the model's other columns come to {entries:,}, over the limit of "
            f"{MOST_BORDER_ENTRIES:,}. Use fewer levels or a lower k."
        )


def check_stretch(distinct: Floats, name: str, label: str) -> None:
    """Beside one far value, the functions of a smooth of several variables look alike, and lose all their digits."""
    trimmed = distinct[(cut := 1 + len(distinct) // 20) : -cut]
    if len(trimmed) > 2 and distinct[-1] - distinct[0] > MOST_STRETCH * (trimmed[-1] - trimmed[0]):
        farthest = max(distinct[[0, -1]], key=lambda end: abs(end - trimmed[0]))
        raise InputError(
            f"{label}: {name!r} holds {farthest:g}, while most of its values lie between {trimmed[0]:g} and "
            f"{trimmed[-1]:g}. A smooth of several variables cannot span that. If the value is a code for missing, "
            f"mark it so; otherwise transform the variable, as in log({name})."
        )
