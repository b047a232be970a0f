import json
import pickle
from pathlib import Path

import pytest

from lissom.errors import FormulaError
from lissom.formula import parse_formula

FROM_R = json.loads(Path(__file__).with_name("terms.json").read_text())


@pytest.mark.parametrize("case", [case for case in FROM_R if "side" in case], ids=lambda case: case["side"])
def test_terms_are_those_of_r(case):
    formula = parse_formula(f"y ~ {case['side']}")
    assert [term.label for term in formula.terms] == case["labels"]
    assert ["".join("1" if c else "2" for c in term.contrasts) for term in formula.terms] == case["coding"]
    assert formula.intercept == case["intercept"]


@pytest.mark.parametrize("case", [case for case in FROM_R if "smooth" in case], ids=lambda case: case["smooth"])
def test_smooths_are_those_of_mgcv(case):
    (smooth,) = parse_formula(f"y ~ {case['smooth']}").smooths
    assert (smooth.label, list(smooth.fixed)) == (case["label"], case["fixed"])
    assert [margin.basis for margin in smooth.margins] == case["bases"]


@pytest.mark.parametrize(
    ("text", "sizes", "orders", "sp"),
    [
        ("s(x, k=-1, m=NA, by=NA, sp=NULL, xt=NULL)", [None], [None], None),
        ("s(x, k=2*10L, m=c(2, 1), sp=10^-2)", [20], [(2, 1)], (0.01,)),
        ("te(x, z, k=7, m=c(2, 1), sp=[1, -1])", [7, 7], [(2,), (1,)], (1, -1)),
        ("te(x, z, k=[5, 6], m=list(c(2, 1), NA))", [5, 6], [(2, 1), None], None),
        ("ti(x, z, t, d=c(2, 1), k=c(NA, 4))", [None, 4], [None, None], None),
    ],
)
def test_smooth_options(text, sizes, orders, sp):
    (smooth,) = parse_formula(f"~ {text}").smooths
    assert ([m.k for m in smooth.margins], [m.m for m in smooth.margins], smooth.sp) == (sizes, orders, sp)
    assert smooth.variables == sum((margin.variables for margin in smooth.margins), ())


def test_the_parts_of_a_formula():
    formula = parse_formula(
        "cbind(hit, n - hit) ~ s(x, by=factor(g)) + s(x) + s( x ) + s(z) - s(z) + offset(log(e)) + e"
        "+ poly(Solar.R, 3, raw=T) + `any name`:größe + c + s"
    )
    assert [part.text for part in formula.response.parts] == ["hit", "n - hit"]
    assert [(smooth.label, str(smooth.by)) for smooth in formula.smooths] == [("s(x)", "factor(g)"), ("s(x)", "None")]
    assert [offset.text for offset in formula.offsets] == ["log(e)"]
    assert [term.label for term in formula.terms] == ["e", "poly(Solar.R, 3, raw = T)", "c", "s", "any name:größe"]
    polynomial = formula.terms[1].variables[0]
    assert (polynomial.degree, polynomial.raw, polynomial.is_column) == (3, True, False)
    assert formula.columns == ("x", "g", "e", "Solar.R", "any name", "größe", "c", "s")
    assert formula.response.columns == ("hit", "n")
    copy = pickle.loads(pickle.dumps(formula))
    assert (copy, hash(copy)) == (formula, hash(formula))


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("y ~ s(x@", "Expected ',' or"),
        ("y ~ x + @", "the formula ends"),
        ("y @x", "Expected '~'"),
        ("y ~ a @b", "back-quotes"),
        ("y ~ a @~ b", "Expected an operator"),
        ("y ~ d@$x", "Unexpected character"),
        ("y ~ a@\u2212b", "Unexpected character"),
        ("y ~ s(x, bs=@'cr)", "never closed"),
        ("y ~ s(x, bs=@cr)", "in quotes"),
        ("y ~ te(x, z, k=rep(5, @1.5))", "whole number of times"),
        ("y ~ s(x, @mc=1)", "is unknown"),
        ("y ~ s(x, id=@z)", "number or a name"),
        ("y ~ s(x, z, pc=@1)", "one number for each"),
        ("y ~ s(x, @K=1)", "unknown"),
        ("y ~ s(x, k=@2.5)", "whole number"),
        ("y ~ s(x, k=@n)", "written in the formula"),
        ("y ~ s(x, k=3, @k=4)", "twice"),
        ("y ~ s(x, @5)", "uses no column"),
        ("y ~ @s(x, x)", "same variable"),
        ("y ~ te(a, b, c, k=@c(4, 5))", "each of the 3 margins"),
        ("y ~ te(a, b, d=@c(2, 1))", "adds up to 3"),
        ("y ~ s(x) + s(@x, k=5)", "appears twice"),
        ("y ~ t2(x, z, ord=@3)", "at most 2"),
        ("y ~ g * @s(x)", "by="),
        ("y ~ g:@offset(x)", "offset"),
        ("y ~ log(@s(x))", "term of its own"),
        ("y ~ @lgo(x)", "Did you mean 'log'"),
        ("y ~ @__import__('os')", "Unknown function"),
        ("y ~ log(x, 2, @3)", "Too many"),
        ("y ~ x/@2", r"I\(\)"),
        ("y ~ x @> 2", r"I\(\)"),
        ("y ~ 1 @| g", "needs parentheses"),
        ("y ~ s(@.)", "can only be a term"),
        ("y ~ @y + x", "also a term"),
        ("y ~ log(x) + @`log(x)`", "both a column"),
        ("@cbind(a) ~ x", "two columns"),
    ],
)
def test_mistakes_are_pointed_at(marked, message):
    with pytest.raises(FormulaError, match=message) as caught:
        parse_formula(marked.replace("@", ""))
    *_, line, caret = str(caught.value).splitlines()
    assert (line, caret) == ("    " + marked.replace("@", ""), " " * (4 + marked.index("@")) + "^")


def names(count, joint="+"):
    return joint.join(f"x{i}" for i in range(count))


@pytest.mark.parametrize(
    "side",
    [
        "x+" * 10**6,
        "(" * 10_000,
        "-" * 10_000 + "x",
        "I(" + "x^" * 10_000 + "x)",
        "I" + "(" * 60 + "x" + "^x*x+x<x&x|x)" * 60,
        names(40, "*"),
        names(40, ":"),
        f"({names(1000)})^1e300",
        names(2001),
    ],
    ids=lambda side: side[:12],
)
def test_limits(side):
    with pytest.raises(FormulaError, match="limit") as caught:
        parse_formula(f"y ~ {side}")
    assert len(str(caught.value)) < 400


def test_long_formulas_are_not_deep():
    formula = parse_formula(f"I({names(2000)}) ~ {names(2000)}")
    assert len(pickle.loads(pickle.dumps(formula)).terms) == 2000
