"""The largest and most lopsided models that lissom takes on. Each is refused before its memory is allocated."""

import numpy as np

from lissom.arrays import Floats
from lissom.errors import InputError

MOST_CORE_COEFFICIENTS = 6000
MOST_RAW_COLUMNS = 12_000
MOST_BORDER_ENTRIES = 200_000_000
MOST_OVERLAP_ENTRIES = 50_000_000
MOST_STRETCH = 30_000
MOST_LEAP = 1000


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


def check_overlap_size(n_penalties: int, size: int, label: str) -> None:
    if n_penalties * size**2 > MOST_OVERLAP_ENTRIES:
        raise InputError(
            f"{label} has {n_penalties:,} penalties on {size:,} coefficients, whose entries are over the limit of "
            f"{MOST_OVERLAP_ENTRIES:,}. Lower k, or share one smoothing parameter: id=1 for bs='sz', m=1 for bs='ad'."
        )


def check_stretch(distinct: Floats, name: str, label: str, *, has_own_basis: bool) -> None:
    """Beside one far value, the functions of a smooth of several variables look alike, and lose all their digits.

    A variable with a basis of its own may stretch as far as it likes, if a long tail of values leads there.
    """
    cut = 1 + len(distinct) // 20
    middle = distinct[cut:-cut]
    if len(middle) <= 2 or distinct[-1] - distinct[0] <= MOST_STRETCH * (middle[-1] - middle[0]):
        return
    below, above = middle[-1] - distinct[cut::-1], distinct[-cut - 1 :] - middle[0]  # distances, outward
    if has_own_basis and all(np.all(tail[1:] <= MOST_LEAP * tail[:-1]) for tail in (below, above)):
        return
    farthest = distinct[0] if below[-1] > above[-1] else distinct[-1]
    raise InputError(
        f"{label}: {name!r} holds {farthest:g}, while most of its values lie between {middle[0]:g} and "
        f"{middle[-1]:g}. A smooth of several variables cannot span that. If the value is a code for missing, "
        f"mark it so; otherwise transform the variable, as in log({name})."
    )
