import numpy as np
import pytest
from numpy import nan

from lissom.data import read_columns
from lissom.errors import FormulaError, InputError
from lissom.formula import parse_formula

DATA = {
    "x": [1.0, 4.0, nan],
    "z": [-1.0, 0.0, 2.0],
    "g": ["a", None, "b"],
    "h": ["b", "c", "b"],
    "flag": [True, False, None],
    "day": np.array(["2024-01-01", "2024-03-01", "2024-05-01"], "datetime64[D]"),
    "huge": [1.0, np.inf, 2.0],
    "id": [2.0**53, 2.0**53 + 2, 0],
}


def value_of(text, data=DATA):
    [expression] = parse_formula(f"{text} ~ 1").response.parts
    return expression.evaluate(read_columns(data, expression.columns))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", [-1, -16, nan]),
        ("2^z^2", [2, 1, 16]),
        ("2^-z * 3", [6, 3, 0.75]),
        ("x - z - 1", [1, 3, nan]),
        ("8/x/2", [4, 1, nan]),
        ("x^0", [1, 1, nan]),
        ("z %% 3 + z %/% 2", [1, 0, 3]),
        ("log(x, base=2) + sqrt(x)", [1, 4, nan]),
        ("log(abs(z))", [0, -np.inf, np.log(2)]),
        ("cos(pi * z)", [-1, 1, 1]),
        ("pi", [np.pi] * 3),
        ("flag * 2 + (z > -1)", [2, 1, nan]),
        ("pmax(z, 0)", [0, 0, 2]),
        ("ifelse(z > 0, log(z), 5)", [5, 5, np.log(2)]),
        ("day - '2024-01-01'", [0, 60, 121]),
    ],
)
def test_numbers(text, expected):
    np.testing.assert_allclose(value_of(text), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x > 2", ["FALSE", "TRUE", None]),
        ("!x > 2 & z < 0", ["TRUE", "FALSE", None]),
        ("flag | z == 0", ["TRUE", "TRUE", None]),
        ("flag == TRUE", ["TRUE", "FALSE", None]),
        ("g == 'a'", ["TRUE", None, "FALSE"]),
        ("'absent' != g", ["TRUE", None, "TRUE"]),
        ("g == h", ["FALSE", None, "TRUE"]),
        ("factor(x) == 4", ["FALSE", "TRUE", None]),
        ("z %in% c(-1, 2)", ["TRUE", "FALSE", "TRUE"]),
        ("day == '2024-03-01'", ["FALSE", "TRUE", "FALSE"]),
        ("as.factor(x / 2)", ["0.5", "2", None]),
        ("factor(g)", ["a", None, "b"]),
    ],
)
def test_factors(text, expected):
    factor = value_of(text)
    assert [factor.levels[code] if code >= 0 else None for code in factor.codes] == expected


def test_factor_with_levels():
    factor = value_of("factor(g, levels=c('b', 'a'))")
    assert (factor.levels, factor.codes.tolist(), factor.order) == (("b", "a"), [1, -1, 0], "declared")


def test_a_column_called_pi_wins():
    assert value_of("2 * pi", {"pi": [1.0]}).tolist() == [2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log(z)", r"log\(z\) is undefined where z = -1"),
        ("sqrt(z) > 1", "undefined where z = -1"),
        ("z / z", "undefined where z = 0"),
        ("factor(h, levels='b')", "undefined where h = 'c'"),
        ("x + g", "g holds text"),
        ("1 / huge", "'huge'.*infinite"),
        ("factor(id)", "id.*as text"),
    ],
)
def test_errors_name_their_cause(text, message):
    with pytest.raises(InputError, match=message):
        value_of(text)


def test_an_unknown_function_lists_all_the_known_ones():
    with pytest.raises(FormulaError, match=r"Choose from: s, te, .*log10.*sqrt.*ifelse\.\n"):
        parse_formula("y ~ zzz(x, 3)")
