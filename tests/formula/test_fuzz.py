"""Seeded random formulas, made of everything that the language has. Only a LissomError may come out of them."""

import random
import sqlite3
import warnings
from contextlib import closing

import numpy as np
import pandas as pd

import lissom as ls
from lissom.data import read_columns
from lissom.formula import parse_formula
from lissom.formula.functions import SIGNATURES
from lissom.formula.parser import parse_sides

COLUMNS = ["x", "x", "z", "z", "k", "g", "h", "b", "t"]
LITERALS = [
    *"0123",
    "0.5",
    "-1",
    "1e300",
    "Inf",
    "pi",
    "'a'",
    "''",
    "'2024-01-09'",
    "TRUE",
    "NA",
    "T",
    "`x`",
    "``",
    ".",
]
LITERALS += ["c(0, 1, 9)", "c('a', 'b')", "1:3", "size", "ends", "nb"]
OBJECTS = {"size": 4, "ends": [-1.5, 0.5, 9], "nb": {"a": ["b"], "b": ["c:d"], "c:d": []}}
OPERATORS = ["+", "-", "*", "/", "^", ":", "==", "!=", "<", ">=", "&", "|", "||", "%in%", "%%", "%/%"]
PARAMETERS = {name: parameters[1:] for name, (parameters, _) in SIGNATURES.items()} | {"interaction": ("sep",)}
WRAPPERS = ["", "!", "-", "c", "list", "rep", "seq", "cbind", "Surv"]
TERM_PARAMETERS = {
    **dict.fromkeys(["s", "te", "ti", "t2"], ("k", "bs", "m", "by", "sp", "xt", "id", "pc", "shape", "fx", "d", "ord")),
    **dict.fromkeys(["ns", "bs"], ("df", "knots", "degree", "intercept", "Boundary.knots")),
    **dict.fromkeys(["offset", "ridge", "strata", "I"], ()),
    "poly": ("degree", "raw"),
}
SUITED = {
    "bs": [f"'{name}'" for name in ("cr", "cc", "ps", "re", "fs", "sz", "gp", "ds", "ad", "mrf", "sos", "so", "sc")],
    "xt": ["list(nb=nb)", "list(bs='cr')", "'m+'", "list(max.knots=5)"],
    "shape": ["'increasing'", "c('convex', 'none')"],
    "tz": ["'Asia/Tokyo'"],
    "by": COLUMNS,
}

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RNG.normal(size=40),
        "x": np.append(np.nan, RNG.uniform(-1, 2, 39)),
        "z": RNG.uniform(0.1, 1, 40),
        "k": RNG.integers(4, size=40),
        "g": [None, *RNG.choice(["a", "b", "c:d"], 39)],
        "h": RNG.choice(["1", "2.5"], 40),
        "b": RNG.uniform(size=40) < 0.5,
        "t": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(30, size=40) * 12, "h"),
    }
)


def call(rng, function, parameters, depth):
    arguments = [expression(rng, depth) for _ in range(rng.choice([1, 1, 1, 2, 2, 3]))]
    for name in rng.sample(parameters, min(len(parameters), rng.randrange(3))):
        arguments.append(f"{name}={rng.choice(SUITED.get(name, LITERALS) if rng.random() < 0.8 else LITERALS)}")
    return f"{function}({', '.join(arguments)})"


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.4:
        return rng.choice(COLUMNS if rng.random() < 0.75 else LITERALS)
    if rng.random() < 0.35:
        return f"{expression(rng, depth - 1)} {rng.choice(OPERATORS)} {expression(rng, depth - 1)}"
    function = rng.choice([*PARAMETERS, *WRAPPERS, *["cut", "scale", "factor", "interaction"] * 3])
    return call(rng, function, PARAMETERS.get(function, ()), depth - 1)


def term(rng):
    function = rng.choice([*TERM_PARAMETERS, "s", "s", "I", "I", *[None] * 6])
    if function:
        return call(rng, function, TERM_PARAMETERS[function], rng.randrange(3))
    left, right = expression(rng, 2), expression(rng, 1)
    return rng.choice([left, left, f"({left} {rng.choice(['|', '||'])} {right})"])


def right_side(rng):
    return term(rng) if rng.random() < 0.6 else f"{term(rng)} {rng.choice('+++-*:/')} {term(rng)}"


def mistyped(rng, text):
    cut = rng.randrange(len(text))
    return text[:cut] + rng.choice("()[],='`\\.%~\0\ud800é²٣ \n") + text[cut + rng.randrange(2) :]


def try_to_evaluate(seed):
    """Whether the formula was accepted."""
    rng = random.Random(seed)
    text = f"{expression(rng, 2)} ~ {right_side(rng)}"
    text = mistyped(rng, text) if rng.random() < 0.3 else text
    try:
        formula = parse_formula(text, OBJECTS)
        parts = formula.response.parts if formula.response else ()
        columns = read_columns(DATA, formula.columns + tuple(name for part in parts for name in part.columns))
        for variable in [*parts, *(v for each in formula.terms for v in each.variables if not v.learns)]:
            value = variable.evaluate(columns)
            assert (len(value), getattr(value, "codes", value).dtype in (np.int32, np.float64)) == (40, True), text
    except ls.LissomError:
        return False
    tree = parse_sides(text)[1]
    assert parse_sides(f"~ {tree}")[1] == tree, text
    return True


def try_to_fit(seed, path):
    """Whether the model was fitted. If so, its file and its query predict as it does."""
    rng = random.Random(seed)
    text, missing = f"y ~ {right_side(rng)}", rng.choice(["drop", "drop", "indicator"])
    try:
        with warnings.catch_warnings(action="ignore", category=ls.LissomWarning):
            model = ls.GAM(text, objects=OBJECTS).fit(DATA, missing=missing)
    except ls.LissomError:
        return False
    rows, expected = DATA[2:], model.fitted_values[2:]
    model.save(path)
    np.testing.assert_allclose(ls.load(path).predict(rows), expected, rtol=1e-6, atol=1e-6, err_msg=text)
    try:
        query = model.to_sql("rows")
    except ls.InputError:
        return True
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("rows", database)
        found = np.array(database.execute(query).fetchall(), float).ravel()
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5, err_msg=text)
    return True


def test_a_constant_may_be_part_of_an_interaction():
    alone, beside = (ls.GAM(f"y ~ {term}").fit(DATA).fitted_values for term in ("h", "interaction(pi, h)"))
    np.testing.assert_allclose(beside, alone)


def test_any_text_is_evaluated_or_refused():
    assert sum(map(try_to_evaluate, range(2500))) > 100


def test_any_formula_is_fitted_or_refused(tmp_path):
    assert sum(try_to_fit(seed, tmp_path / "model") for seed in range(600)) > 60
