from functools import reduce
from itertools import permutations

import numpy as np
import pytest

from lissom.data import Factor, concatenate, merge_levels, read_columns, to_column


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize(
    ("numbers", "levels", "codes"),
    [
        ([10.0, -3.0, 5.0, -0.0], ("-3", "0", "5", "10"), [3, 0, 2, 1]),
        ([0.1 + 0.2, 0.3, np.nan, np.nan], ("0.3", "0.30000000000000004"), [1, 0, -1, -1]),
        ([1e5, np.inf, 2.5], ("2.5", "100000", "inf"), [1, 2, 0]),
        ([2.0, 1.5], ("1.5", "2"), [1, 0]),
        ([np.nan], (), [-1]),
        ([], (), []),
    ],
)
def test_factor_of_numbers(numbers, levels, codes, repeats):
    factor = Factor.of_numbers(np.array(numbers * repeats))
    assert (factor.levels, factor.codes.tolist(), factor.codes.dtype) == (levels, codes * repeats, np.int32)


@pytest.mark.parametrize(
    ("values", "levels", "codes"),
    [
        (["b", None, "z"], ("b", "a"), [0, -1, -2]),
        (["5.0", "07", "8"], ("5", "7"), [0, 1, -2]),
        (["true", "False"], ("FALSE", "TRUE"), [1, 0]),
        ([True, False], ("0", "1"), [1, 0]),
        (["1"], ("01", "001"), [-2]),
        (["1.1", "1.10"], ("1.1",), [0, -2]),
    ],
)
def test_recode_matches_spellings_only_where_unambiguous(values, levels, codes):
    assert to_column(values, "g").recode(levels).tolist() == codes


@pytest.mark.parametrize(
    ("parts", "order", "expected"),
    [
        ([("b",), ("a", "c"), ()], "text", ("a", "b", "c")),
        ([("10",), ("-1", "9"), ("1e-05", "inf")], "number", ("-1", "1e-05", "9", "10", "inf")),
        ([("lo", "hi"), ("lo", "hi"), ()], "declared", ("lo", "hi")),
        ([("lo", "hi"), ("lo",), ("hi",)], "declared", ("hi", "lo")),
        ([("10",), ("9",)], "declared", ("9", "10")),
    ],
)
def test_merged_levels_do_not_depend_on_the_order_of_parts(parts, order, expected):
    for shuffled in permutations(parts):
        assert reduce(lambda a, b: merge_levels(a, b, order), shuffled) == expected


@pytest.mark.parametrize("rows", [slice(1, None), np.array([1, 2]), np.array([False, True, True])])
def test_take(rows):
    columns = read_columns({"x": [1, 2, 3], "g": ["a", "b", "c"]}, ["x", "g"])
    part = columns.take(rows)
    assert (part.n_rows, part["x"].tolist(), part["g"].codes.tolist()) == (2, [2, 3], [1, 2])
    assert read_columns(columns, []).take(rows).n_rows == 2


def test_concatenate_merges_levels():
    whole = concatenate([read_columns({"g": part}, ["g"]) for part in ([None], ["c", "b"], ["a"])])
    assert (whole["g"].levels, whole["g"].codes.tolist(), whole.n_rows) == (("a", "b", "c"), [-1, 2, 1, 0], 4)
