"""The labels of a factor's levels: their order, and which of them mean the same."""

import re
import unicodedata
from ast import literal_eval
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Literal

import numpy as np

from lissom.data.times import in_days, parse_time
from lissom.ties import match_ties, merge_ties

# Levels rank as text, as numbers, or as the data declared them. "ordered" also declares that the ranks mean something.
Order = Literal["text", "number", "declared", "ordered"]

UNKNOWN = -2

_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")
_NUMBER = re.compile(rf"{_PLAIN_NUMBER.pattern}(e[+-][0-9]{{2,3}})?")
_TRUTH = {"FALSE": Decimal(0), "TRUE": Decimal(1)}
_ACCENT = re.compile("[\u0300-\u036f]")


def number_label(number: float) -> str:
    """The shortest text that identifies a number: 5.0 is "5"."""
    return str(int(number)) if abs(number) < 2**64 and number == int(number) else repr(float(number))


def sort_text(labels: Iterable[str]) -> tuple[str, ...]:
    """As an English dictionary does: by letters, then by accents, and then with small letters before capitals."""
    return tuple(sorted(labels, key=_dictionary_key))


def merge_levels(a_levels: Sequence[str], b_levels: Sequence[str], order: Order) -> tuple[str, ...]:
    """The levels of two parts of one factor. The result does not depend on the order of merging.

    Declared levels must be passed whole, unused ones included. Declarations that disagree give way to sorting,
    except for a first level that they share, as the parts of relevel() do.
    """
    if not a_levels or not b_levels or tuple(a_levels) == tuple(b_levels):
        return tuple(a_levels or b_levels)
    first = {a_levels[0]} if order == "declared" and a_levels[0] == b_levels[0] else set()
    levels = {*a_levels, *b_levels} - first
    if order == "number" or (order != "text" and all(map(_PLAIN_NUMBER.fullmatch, levels))):
        return *first, *sorted(
            levels, key=lambda level: (Decimal(level) if (m := _meaning(level)) is None else m, level)
        )
    return *first, *sort_text(levels)


def match_levels(ours: Sequence[str], theirs: Sequence[str]) -> list[int]:
    """The place of each of our levels among theirs, or -2.

    Another spelling matches if it can mean nothing else: "5.0" for "5", "true" or "1" for "TRUE", "2024-01-31 00:00"
    for "2024-01-31", and a number that differs only by rounding.
    """
    place = dict(zip(theirs, range(len(theirs)), strict=True))
    if not all(level in place for level in ours):
        by_meaning = _unambiguous_meanings(theirs)
        for meaning, level in _unambiguous_meanings(ours).items():
            if meaning in by_meaning:
                place.setdefault(level, place[by_meaning[meaning]])
        fractions = [level for level in ours if level not in place and _NUMBER.fullmatch(level)]
        if fractions and (numbers := as_numbers(theirs)) is not None:
            matches = match_ties(np.array(fractions, float), numbers).tolist()
            place |= {level: match for level, match in zip(fractions, matches, strict=True) if match >= 0}
    return [place.get(level, UNKNOWN) for level in ours]


def as_part(level: str, separator: str) -> str:
    """A level within the label of a combination. If it holds the separator it is quoted, or two could read alike."""
    return repr(level) if separator and separator in level else level


def split_combinations(labels: Iterable[str], separator: str) -> list[tuple[str, ...]] | None:
    """For each of the factors that these labels combine, its level in each label. None if that cannot be told."""
    quoted = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
    part = re.compile(rf"({quoted}|.*?){re.escape(separator)}", re.DOTALL)
    try:
        rows = [[literal_eval(p) if separator in p else p for p in part.findall(each + separator)] for each in labels]
        return list(zip(*rows, strict=True)) if separator else None
    except (ValueError, SyntaxError):
        return None


def match_combinations(ours: Sequence[str], theirs: Sequence[str], separator: str) -> list[int]:
    """`match_levels` for combinations of levels, each of which may be spelled in another way."""
    if UNKNOWN not in (places := match_levels(ours, theirs)):
        return places
    own, known = split_combinations(ours, separator), split_combinations(theirs, separator)
    if not own or not known or len(own) != len(known):
        return places
    place = {cell: j for j, cell in enumerate(zip(*known, strict=True))}
    return [place.get(cell, UNKNOWN) for cell in zip(*map(_respelled, own, known), strict=True)]


def _respelled(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    own, known = list(dict.fromkeys(ours)), list(dict.fromkeys(theirs))
    spelling = {level: known[j] for level, j in zip(own, match_levels(own, known), strict=True) if j >= 0}
    return [spelling.get(level, level) for level in ours]


def without_ties(levels: Sequence[str]) -> tuple[str, ...]:
    """Levels that spell numbers, with one for each run that differs only by rounding."""
    numbers = as_numbers(levels) if any("." in level or "e-" in level for level in levels) else None
    if numbers is None or (merged := merge_ties(numbers)) is numbers:
        return tuple(levels)
    fewer = tuple(dict.fromkeys(map(number_label, merged.tolist())))
    return tuple(levels) if UNKNOWN in match_levels(levels, fewer) else fewer


def as_numbers(levels: Sequence[str]) -> np.ndarray | None:
    """The numbers that the levels spell, if they all do."""
    return np.array(levels, float) if levels and all(map(_NUMBER.fullmatch, levels)) else None


def lookalikes(levels: Iterable[str]) -> list[str]:
    """The first set of levels that differ only in their letters' form, surrounding spaces or a full stop."""
    return next((alike for alike in by_folded(levels).values() if len(alike) > 1), [])


def by_folded(levels: Iterable[str]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for level in levels:
        spellings.setdefault(folded(level), []).append(level)
    return spellings


def folded(level: str) -> str:
    return unicodedata.normalize("NFKC", level).strip().rstrip(".").casefold()


@lru_cache(maxsize=1024)  # small predictions sort the same few labels again and again
def _dictionary_key(label: str) -> tuple[str, ...]:
    lower = label.casefold()
    letters = lower if lower.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", lower))
    return letters, lower, label.swapcase(), label


def _meaning(level: str) -> Decimal | None:
    if _PLAIN_NUMBER.fullmatch(level):
        return Decimal(level)
    return _TRUTH.get(level.upper()) if (time := parse_time(level)) is None else Decimal(repr(in_days(time)))


def _unambiguous_meanings(levels: Sequence[str]) -> dict[Decimal, str]:
    """The levels that spell a number, a truth value or a time, by that value, unless two of them spell the same one."""
    meanings = list(map(_meaning, levels))
    count = Counter(meanings)
    return {m: level for m, level in zip(meanings, levels, strict=True) if m is not None and count[m] == 1}
