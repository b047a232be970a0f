"""`auto` and `Auto`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from lissom.crossval.candidate import Candidate, Chooser
from lissom.crossval.folds.rule import FoldRule
from lissom.data import Column, Columns, Factor, column_names, is_dask, is_lazy, open_source, read_columns, to_column
from lissom.design import Specification, observe
from lissom.errors import InputError, unknown_name
from lissom.families import Family, Multinomial, resolve_family
from lissom.families.responses import MOST_CLASSES, Intervals
from lissom.fitting import Options
from lissom.fitting.weights import weight_of_one_row
from lissom.formula import parse_formula
from lissom.formula.nodes import Name
from lissom.formula.responses import ResponseTerm
from lissom.formula.shapes import SHAPES, under_link
from lissom.inference.steps import Step
from lissom.models.gam import GAM
from lissom.progress import Progress
from lissom.selection.features import read_features
from lissom.selection.proposals import Interactions
from lissom.selection.sample import Sample
from lissom.selection.search import Search
from lissom.selection.trials import FIT_OPTIONS


def auto(
    data: Any,
    target: str,
    *,
    family: Any = None,
    exclude: str | Iterable[str] = (),
    shapes: Mapping[str, str | Sequence[str]] | None = None,
    interactions: Any = "auto",
    weights: Any = None,
    groups: Any = None,
    order: Any = None,
    seed: Any = 0,
    progress: bool | None = None,
) -> GAM:
    """Choose a formula by cross-validation, and return its fitted `GAM`. Its `selection` tells what was tried.

    Args:
        data: A table, a file or a lazy frame. Missing values, text, dates and identifiers may stay in.
        target: The column to predict, or an expression such as "log(price)".
        family: By default binomial for two classes or 0 and 1, multinomial or ordinal for more, and otherwise Gaussian.
        exclude: Columns not to use.
        shapes: Columns in which the whole prediction is to be "increasing", "decreasing", "convex" or "concave".
        interactions: "auto"; the most pairs of columns that may interact, such as 0; or a list of the pairs that may.
        weights: A column's name or an array, as for `GAM.fit`.
        groups: A column or an array. The model is chosen to predict new groups, and does not use that column.
        order: A column or an array of times. The model is chosen to predict later rows from earlier ones.
        seed: Of the sample that a large table is searched on. The chosen model is fitted to all rows.
        progress: Whether to show a bar. By default it appears in a terminal or notebook, after a second.

    Example:
        model = ls.auto("examples/airquality.csv", "log(Ozone)")
        print(model.formula)
    """
    chooser = Auto(
        target,
        family=family,
        exclude=exclude,
        shapes=shapes,
        interactions=interactions,
        weights=weights,
        groups=groups,
        order=order,
        seed=seed,
    )
    return chooser.fit(data, progress=progress)


class Choice(NamedTuple):
    formula: str | list[str]
    family: Family
    gamma: float
    steps: tuple[Step, ...]
    weight_unit: float = 1.0  # what the weights are divided by

    def noted_on(self, model: GAM) -> GAM:
        return GAM.from_state(replace(model.state, steps=self.steps))


@dataclass(frozen=True, eq=False)
class Auto(Chooser):
    """The search of `auto`, with its arguments, as a candidate for `cross_validate` and `compare`.

    Each fold makes the whole choice again from its training rows, so the score is honest. `target`, `family`,
    `exclude`, `shapes`, `interactions`, `weights`, `groups`, `order` and `seed` are as for `auto`.

    Example:
        ls.cross_validate(ls.Auto("log(Ozone)", exclude=["Day"]), "examples/airquality.csv", n_folds=5, seed=0)
    """

    target: str
    _: KW_ONLY
    family: Any = None
    exclude: str | Iterable[str] = ()
    shapes: Mapping[str, str | Sequence[str]] | None = None
    interactions: Any = "auto"
    weights: Any = None
    groups: Any = None
    order: Any = None
    seed: Any = 0

    def __post_init__(self) -> None:
        if not isinstance(self.target, str):
            raise InputError(f"target must be the name of a column, but is of type {type(self.target).__name__}.")
        if self.family is not None and not can_search(family := resolve_family(self.family)):
            raise InputError(f"auto cannot choose a model of the {family.name} family. Write a formula for it.")
        object.__setattr__(self, "exclude", (self.exclude,) if isinstance(self.exclude, str) else tuple(self.exclude))

    def fit(self, data: Any, *, progress: bool | None = None) -> GAM:
        """What `auto` returns for `data`, with its `progress`."""
        data = open_source(data) if is_lazy(data) and not is_dask(data) else data
        choice = self.choose(data, progress=progress)
        model = GAM(choice.formula, choice.family)
        if (weights := self.weights) is not None and choice.weight_unit < 1:
            given = (
                read_columns(data, [weights])[weights] if isinstance(weights, str) else to_column(weights, "weights")
            )
            weights = np.asarray(given) / choice.weight_unit
        model.fit(data, weights=weights, gamma=choice.gamma, progress=progress, **FIT_OPTIONS)
        return choice.noted_on(model)

    def choose(self, data: Any, *, progress: bool | None = None) -> Choice:
        """The search of `data` alone, with its `progress`, without the final fit."""
        response, names = self._columns(data)
        interactions = _read_interactions(self.interactions, names)
        sample = self._sample(data, response, names)
        family = self._family(response, sample.response)
        null = Specification.of(f"{_written(response)} ~ 1", family)
        rows, unit = observe(sample.columns, null, sample.weights, optional=names), 1.0
        if rows.kept is not None:
            sample = sample.take(rows.kept)
        if sample.weights is not None and rows.weights is not None and len(rows):
            unit = weight_of_one_row(family, sample.response, rows.weights)
            weights = {sample.weights: np.asarray(sample.columns[sample.weights]) / unit}
            sample = replace(sample, columns=replace(sample.columns, values=sample.columns.values | weights))
        columns = replace(sample.columns, values={name: sample.columns[name] for name in names})
        features, unused = read_features(columns, _read_shapes(self.shapes, columns, family))
        with Progress("Choosing a model: formulas tried", show=progress) as bar:
            search = Search(sample, features, interactions, bar)
            draft = search.run(_written(response), family, may_order=self.family is None)
        left_out = [Step("leave out", f"{name}: {why}", np.nan, np.nan, np.nan, True) for name, why in unused.items()]
        return Choice(draft.formula, draft.family, draft.gamma, (*left_out, *search.steps), unit)

    def candidate(self, data: Any, rule: FoldRule, options: Mapping[str, Any]) -> Candidate:
        """For `data`, with the family and weights among `options`, and the `rule`'s columns of groups and order."""
        options = {name: value for name, value in options.items() if value is not None}
        for name in sorted(options.keys() - {"family", "weights"}):
            raise InputError(f"Auto chooses its own fit options. Leave out {name}.")
        for role in (role for role in ("groups", "order") if not isinstance(getattr(self, role), str | None)):
            raise InputError(f"In cross-validation, the {role} of Auto must be the name of a column.")
        outer = {role: name for role in ("groups", "order") if isinstance(name := getattr(rule, role), str)}
        chooser = replace(self, **{k: v for k, v in {**outer, **options}.items() if getattr(self, k) is None})
        response, names = chooser._columns(data)
        names = [name for name in names if not isinstance(rule.folds, str) or name != rule.folds]
        family = chooser._family(response, chooser._sample(data, response, []).response)
        carried = [name for name in (chooser.groups, chooser.order) if name is not None and name not in names]
        terms = " + ".join(str(Name(0, name)) for name in [*names, *carried]) or "1"
        # Each fold decides for itself whether classes have an order.
        in_folds = replace(
            chooser, exclude=carried, family=chooser.family if isinstance(family, Multinomial) else family
        )
        model = Specification.of(f"{_written(response)} ~ {terms}", family)
        return Candidate(model, Options(missing="indicator"), chooser.weights, in_folds)

    def fit_fold(self, columns: Columns, target: str, weights: Any) -> GAM:
        """The model of `target` that it chooses from one fold's `columns` and `weights`."""
        return replace(self, target=target, weights=weights).fit(columns, progress=False)

    def _columns(self, data: Any) -> tuple[ResponseTerm, list[str]]:
        """The response, and the columns that may predict it."""
        names = column_names(data)
        if self.target not in names and "(" not in self.target:
            raise InputError(f"target: {unknown_name('column', self.target, names)}")
        response = parse_formula(f"{Name(0, self.target) if self.target in names else self.target} ~ 1").response
        assert response is not None
        _check_known("exclude", self.exclude, names)
        roles = (given for given in (self.weights, self.groups) if isinstance(given, str))
        taken = {*response.columns, *self.exclude, *roles}
        return response, [name for name in names if name not in taken]

    def _sample(self, data: Any, response: ResponseTerm, names: list[str]) -> Sample:
        roles = {"weights": self.weights, "groups": self.groups, "order": self.order}
        return Sample.of(data, response, names, roles, self.seed)

    def _family(self, response: ResponseTerm, values: Column) -> Family:
        if self.family is not None:
            return resolve_family(self.family)
        if response.form not in ("plain", "cbind"):
            raise InputError(f"auto cannot choose a model of the censored {response.text}. Write a formula for it.")
        if not isinstance(values, Factor):
            is_binary = response.form == "cbind" or set(np.unique(values).tolist()) == {0, 1}
            return resolve_family("binomial" if is_binary else "gaussian")
        if (count := len(np.unique(values.codes))) > MOST_CLASSES:
            raise InputError(f"The target {response.text} holds {count:,} texts. Make it numbers, or a few classes.")
        return resolve_family("multinomial" if count > 2 else "binomial")


def can_search(family: Family) -> bool:
    """Whether single rows can be left out of its fits, and its response is one column."""
    return family.has_row_losses and not isinstance(family.response, Intervals)


def _written(response: ResponseTerm) -> str:
    return str(Name(0, response.text)) if response.is_column else response.text


def _check_known(option: str, given: Iterable[str], names: Collection[str]) -> None:
    for name in (name for name in given if name not in names):
        raise InputError(f"{option}: {unknown_name('column', name, names)}")


def _read_interactions(given: Any, names: list[str]) -> Interactions:
    if given is True or (isinstance(given, str) and given == "auto"):
        return Interactions(np.inf, lambda first, second: True)
    if given is None or (isinstance(given, Integral) and int(given) >= 0):
        return Interactions(int(given or 0), lambda first, second: bool(given))
    if not isinstance(given, list | tuple) or not all(isinstance(p, list | tuple) and len(p) == 2 for p in given):
        raise InputError(f"interactions must be 'auto', a count, or pairs such as [('a', 'b')], not {given!r}.")
    _check_known("interactions", (name for pair in given for name in pair), names)
    pairs = set(map(frozenset, given))
    return Interactions(np.inf, lambda first, second: frozenset((first.column, second.column)) in pairs)


def _read_shapes(given: Any, columns: Columns, family: Family) -> dict[str, tuple[str, ...]]:
    if not isinstance(given := given or {}, Mapping):
        raise InputError("shapes must map columns to shapes, as in shapes={'age': 'increasing'}.")
    if given and isinstance(family, Multinomial):
        raise InputError("A shape has no meaning for several classes, unless they have family='ordinal'.")
    _check_known("shapes", given, columns.values)
    shapes = {name: tuple(own) if isinstance(own, list | tuple) else (own,) for name, own in given.items()}
    for name, own in shapes.items():
        if isinstance(columns[name], Factor):
            raise InputError(f"A shape needs numbers, but {name!r} holds categories or truth values.")
        for shape in (shape for shape in own if shape not in SHAPES):
            raise InputError(unknown_name("shape", shape, SHAPES))
    return {name: tuple(under_link(shape, family.link.name) for shape in own) for name, own in shapes.items()}
