"""A model to be cross-validated, with the options that it is fitted by."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from lissom.crossval.folds.rule import FoldRule
from lissom.crossval.metrics import Metric, choose_metric, default_metric, scores_a_mean
from lissom.data import Columns
from lissom.design import Specification
from lissom.errors import InputError, unknown_name
from lissom.families import resolve_family
from lissom.families.responses import Classes, Intervals, Proportions
from lissom.fitting import Options
from lissom.fitting.rows import specify
from lissom.models.gam import GAM
from lissom.models.local_polynomial import LocalPolynomial

OF_THE_MODEL = ("family", "knots", "objects")
_OPTIONS = (*OF_THE_MODEL, "weights", *(field.name for field in fields(Options)))


class Chooser(ABC):
    """A model that chooses its own formula."""

    @abstractmethod
    def candidate(self, data: Any, rule: FoldRule, options: Mapping[str, Any]) -> "Candidate":
        """With a formula that lists the columns to choose from, and the chooser for the folds as its estimator."""

    @abstractmethod
    def fit_fold(self, columns: Columns, target: str, weights: Any) -> GAM:
        """The model that it chooses for one fold's training rows."""


@dataclass(frozen=True, eq=False)
class Candidate:
    model: Specification
    options: Options
    weights: Any  # a column's name, an array or None
    estimator: Any = None  # what is fitted to the model's variables, if that is no GAM

    @classmethod
    def of(cls, source: Any, **given: Any) -> Self:
        """From a formula, a GAM, or an estimator and a formula.

        Options that are not None override those that a GAM was fitted with.
        """
        for name in given:
            if name not in _OPTIONS:
                raise InputError(unknown_name("option", name, (*_OPTIONS, "n_folds", "folds", "groups", "seed")))
        given = {name: value for name, value in given.items() if value is not None}
        family, knots, objects = (given.pop(name, None) for name in OF_THE_MODEL)
        if is_estimator_pair(source):
            return cls._of_estimator(source[0], source[1], family, given)
        if isinstance(source, GAM):
            model, inherited = source.specification, source.fit_options
            if knots or objects or (family is not None and resolve_family(family) != model.family):
                raise InputError("A GAM brings its own family, knots and objects. Leave those out, or pass a formula.")
            if str(given.get("method", "NCV")).upper() != "NCV":
                inherited.pop("neighbours", None)
            given = inherited | given
        else:
            model = Specification.of(source, family, knots, objects)
        weights = given.pop("weights", None)
        return cls(model, Options.of(model.family, **given), weights)

    @classmethod
    def _of_estimator(cls, estimator: Any, formula: str, family: Any, given: dict[str, Any]) -> Self:
        """The family says how its predictions are scored."""
        weights, name = given.pop("weights", None), type(estimator).__name__
        if given:
            raise InputError(f"{next(iter(given))} is an option of a GAM. Set the options of {name} on itself.")
        if isinstance(estimator, LocalPolynomial):
            is_classifier, family = False, family or estimator.family
        else:
            is_classifier = _is_classifier(estimator)
        model = Specification.of(formula, family or ("binomial" if is_classifier else None))
        response = model.family.response
        if model.formulas[0].offsets or isinstance(response, Intervals):
            raise InputError(f"{name} takes neither an offset nor a censored response. Give it a plain formula.")
        if learning := [variable for variable in model.variables if variable.learns]:
            raise InputError(f"{learning[0]} learns from the rows. For {name}, make that a step of a pipeline.")
        if isinstance(response, Classes) and not is_classifier:
            raise InputError(f"The response holds classes, so it needs a classifier, which {name} is not.")
        if is_classifier and not isinstance(response, Classes | Proportions):
            raise InputError(f"{name} is a classifier, so it needs family='binomial' or 'multinomial'.")
        return cls(model, Options(), weights, estimator)

    def for_data(self, data: Any, folds: Any = None) -> Self:
        """With its "." written out. That leaves out the columns of weights and of `folds`."""
        return replace(self, model=specify(self.model, self.options, data, [self.weights, folds]))

    @property
    def predicts_only_means(self) -> bool:
        if isinstance(self.estimator, Chooser):
            return isinstance(self.model.family.response, Classes)
        return self.estimator is not None

    @property
    def label(self) -> str:
        if isinstance(self.estimator, Chooser):
            return f"{type(self.estimator).__name__}: {self.model.response_label}"
        formulas = "; ".join(self.model.texts)
        return formulas if self.estimator is None else f"{type(self.estimator).__name__}: {formulas}"


def metric_for(candidate: Candidate, given: Any, **options: Any) -> Metric:
    """An estimator predicts a mean alone, which does not settle the distribution of every family."""
    family = candidate.model.family
    if not candidate.predicts_only_means:
        return choose_metric(given, family, **options)
    metric = choose_metric(
        given or ("mse" if not scores_a_mean(default_metric(family), family) else None), family, **options
    )
    if not scores_a_mean(metric.name, family):
        raise InputError(
            f"{type(candidate.estimator).__name__} predicts only a mean, but the {metric.name} of the {family.name} "
            "family needs more. Use metric='mse' or 'mae'."
        )
    return metric


def is_estimator_pair(source: Any) -> bool:
    if isinstance(source, Chooser):
        raise InputError(f"{type(source).__name__} has no one formula. Pass the model that ls.auto returns.")
    if hasattr(source, "fit") and not isinstance(source, GAM):
        raise InputError(
            f"Give a {type(source).__name__} with the columns to fit it to, as in (estimator, 'y ~ a + b')."
        )
    return isinstance(source, tuple | list) and len(source) == 2 and hasattr(source[0], "fit")


def _is_classifier(estimator: Any) -> bool:
    name = type(estimator).__name__
    if isinstance(estimator, type) or not hasattr(estimator, "get_params") or not hasattr(estimator, "predict"):
        raise InputError(f"A formula pairs with a scikit-learn estimator or a LocalPolynomial, not with a {name}.")
    from sklearn.base import is_classifier

    if is_classifier(estimator) and not hasattr(estimator, "predict_proba"):
        raise InputError(f"{name} gives no probabilities to score. Wrap it in CalibratedClassifierCV.")
    return bool(is_classifier(estimator))
