"""The largest models that lissom takes on. Each is refused before its memory is allocated."""

from lissom.errors import InputError

MOST_CORE_COEFFICIENTS = 6000
MOST_RAW_COLUMNS = 12_000
MOST_BORDER_ENTRIES = 200_000_000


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
