"""A model as the user states it, before it has seen data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from lissom.arrays import Floats
from lissom.cached import cached_property
from lissom.data import Factor, to_column
from lissom.design.stated_smooths import check_smooth, with_shared_bases
from lissom.errors import FormulaError, InputError, unknown_name
from lissom.families import Family, resolve_family
from lissom.formula import Expression, Formula, SmoothTerm, parse_formula
from lissom.formula.dot import DOT, without_dot
from lissom.formula.expressions import read_expression
from lissom.formula.formula import ParametricTerm
from lissom.formula.learning import Lesson, teach
from lissom.formula.nodes import Call, Name
from lissom.formula.responses import USAGE, ResponseTerm


@dataclass(frozen=True, eq=False)
class Specification:
    """One formula for each of the family's linear predictors, of which the user gave the first `n_given`.

    A fit adds what it learned: the `lessons` of functions such as scale(), and the columns that have `indicators`.
    """

    formulas: tuple[Formula, ...]
    family: Family
    knots: dict[str, Floats]
    n_given: int
    keeps_missing: bool = False  # whether rows with missing covariates are fitted and predicted
    lessons: Mapping[str, Lesson] = field(default_factory=dict)
    indicators: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        formula: str | Sequence[str],
        family: Any = None,
        knots: Mapping[str, Any] | None = None,
        objects: Mapping[str, Any] | None = None,
    ) -> Self:
        texts: Any = formula if isinstance(formula, list | tuple) else [formula]
        formulas = tuple(parse_formula(text, objects) for text in texts)
        family = resolve_family(family)
        if not formulas or (response := formulas[0].response) is None:
            raise FormulaError(f"{formula!r} has no response. Write it as in 'y ~ s(x)'.")
        if any(later.response for later in formulas[1:]):
            raise FormulaError("Only the first formula has a response. Write the others as in '~ s(x)'.")
        _check_form(response, family)
        smooths = [smooth for each in formulas for smooth in each.smooths]
        for smooth in smooths:
            check_smooth(smooth)
        formulas = with_shared_bases(formulas)
        return cls(_for_each_predictor(formulas, family), family, _read_knots(knots, smooths), len(formulas))

    def for_rows(self, counts: Mapping[str, int]) -> Self:
        """The model for a response with so many rows of each class, or of each kind of censoring."""
        if not counts or (family := self.family.for_rows(self.response.text, counts)) is self.family:
            return self
        return replace(self, formulas=_for_each_predictor(self.formulas[: self.n_given], family), family=family)

    @property
    def has_dot(self) -> bool:
        return DOT in self.columns

    def without_dot(self, names: Sequence[str], taken: Collection[str]) -> Self:
        """With "." written out as the `names` that are not `taken`."""
        texts = [without_dot(formula, names, taken) for formula in self.formulas[: self.n_given]]
        return self.of(texts, self.family, self.knots, self.objects)

    def taught(self, lessons: Mapping[str, Lesson], indicators: tuple[str, ...] = ()) -> Self:
        is_same = lessons == self.lessons and indicators == self.indicators
        return self if is_same else replace(self, lessons=lessons, indicators=indicators)

    @cached_property
    def fitted_formulas(self) -> tuple[Formula, ...]:
        """With a term is.na(x) for each of their columns that has an indicator."""
        return tuple(_with_indicators(formula, self.indicators) for formula in self.formulas)

    @cached_property
    def derived(self) -> dict[str, Expression]:
        """The variables that rows cannot hold before the fit has learned from them. Rows hold their columns."""
        added = {indicator_of(name).text for name in self.indicators}
        return {variable.text: variable for variable in self.variables if variable.learns or variable.text in added}

    def linked_to(self, smooth: SmoothTerm) -> list[SmoothTerm]:
        """The smooths that have its id, itself included. None do if it has no id."""
        if smooth.id is None:
            return []
        return [other for formula in self.formulas for other in formula.smooths if other.id == smooth.id]

    @property
    def texts(self) -> list[str]:
        """The formulas as they were given."""
        return [formula.text for formula in self.formulas[: self.n_given]]

    @property
    def objects(self) -> dict[str, Any]:
        """Those of the given objects that the formulas name."""
        return {name: value for formula in self.formulas for name, value in formula.objects.items()}

    @property
    def response(self) -> ResponseTerm:
        assert self.formulas[0].response is not None
        return self.formulas[0].response

    @property
    def response_label(self) -> str:
        return self.response.text

    @cached_property
    def variables(self) -> tuple[Expression, ...]:
        """Everything that the terms and the strata read, offsets aside."""
        found = [variable for formula in self.fitted_formulas for term in formula.terms for variable in term.variables]
        found += [v for formula in self.formulas for s in formula.smooths for v in (*s.variables, s.by) if v]
        found += self.formulas[0].strata
        return tuple({v.text: replace(v, tree=teach(v.tree, self.lessons)) if v.learns else v for v in found}.values())

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that fitting reads."""
        covariates = [name for formula in self.formulas for name in formula.columns]
        return tuple(dict.fromkeys([*self.response.columns, *covariates]))


def indicator_of(column: str) -> Expression:
    return read_expression(Call(0, "is.na", (Name(0, column),)))


def _with_indicators(formula: Formula, columns: tuple[str, ...]) -> Formula:
    terms = [ParametricTerm((indicator_of(name),), (True,)) for name in columns if name in formula.columns]
    return replace(formula, terms=tuple(dict.fromkeys([*formula.terms, *terms]))) if terms else formula


def _for_each_predictor(given: tuple[Formula, ...], family: Family) -> tuple[Formula, ...]:
    first, *later = (parse_formula("~ 1") if k is None else given[k] for k in family.assign_formulas(len(given)))
    if family.classes and first.offsets and any(formula is first for formula in later):
        raise FormulaError("An offset cannot serve every class. Give one formula for each class after the first.")
    if family.has_baseline:  # with no terms, an intercept that is held at zero saves the model from being empty
        first = replace(first, has_baseline=True, intercept=not (first.terms or first.smooths))
    elif any(formula.strata for formula in given):
        raise FormulaError(f"strata() needs the cox family, not {family.name}. Write the factor as an ordinary term.")
    return first, *(replace(formula, response=None) for formula in later)


def _check_form(response: ResponseTerm, family: Family) -> None:
    if response.form in family.response.forms:
        return
    if response.form == "cbind":
        raise FormulaError(f"cbind(successes, failures) needs the binomial family, not {family.name}.")
    suited = " or ".join(USAGE[form] for form in family.response.forms)
    advice = " For a censored one, use weibull or censored_normal, say." if family.response.is_one_number else ""
    raise FormulaError(f"The {family.name} family takes {suited}, not {response}.{advice}")


def _read_knots(knots: Mapping[str, Any] | None, smooths: list[SmoothTerm]) -> dict[str, Floats]:
    if knots is None:
        return {}
    if not isinstance(knots, Mapping):
        raise InputError("knots must map a column's name to its knots, as in knots={'month': [0.5, 12.5]}.")
    smoothed, checked = [variable.text for smooth in smooths for variable in smooth.variables], {}
    for name, values in knots.items():
        if name not in smoothed:
            raise InputError(f"knots: {unknown_name('smoothed variable', name, smoothed)}")
        column = to_column(values, f"knots for {name}")
        if isinstance(column, Factor) or not np.isfinite(column).all() or len(np.unique(column)) < 2:
            raise InputError(f"The knots for {name!r} must be two or more distinct, finite numbers.")
        checked[name] = column.copy()
    return checked
