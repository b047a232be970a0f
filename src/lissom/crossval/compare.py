"""Several models on the same folds of the same rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lissom.crossval.candidate import OF_THE_MODEL, Candidate, Chooser, is_estimator_pair, metric_for
from lissom.crossval.evaluation import Evaluation, check_refit
from lissom.crossval.folds.rule import FoldRule
from lissom.crossval.metrics import METRICS, Metric, has_fixed_deviance
from lissom.crossval.study import open_studies
from lissom.crossval.uncertainty import mean_and_error
from lissom.data import make_table, table_kind
from lissom.design import Specification
from lissom.design.labels import distinct_labels
from lissom.errors import InputError, warn
from lissom.families import Family
from lissom.families.responses import Classes
from lissom.formula import Formula, SmoothTerm
from lissom.formula.formula import ParametricTerm
from lissom.models.gam import GAM
from lissom.progress import Progress

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def compare(
    models: Mapping[str, Any] | Sequence[str],
    data: Any,
    *,
    metric: Any = None,
    greater_is_better: bool | None = None,
    refit: str = "all",
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """Rank models by cross-validation on the same folds, with the options of `cross_validate`.

    `models` maps names to formulas, GAMs, `Auto` or pairs of an estimator and a formula, or else lists formulas.
    `family` and `knots` apply to the formulas, as a GAM has its own. The table has the best model first. `difference`
    and `difference_se` pair each model's folds with the best's, and `within_one_se` says whether its score lies within
    the best score's standard error. `data`, `metric`, `greater_is_better`, `refit` and `progress` are as for
    `cross_validate` too.

    Example:
        ls.compare({"line": "y ~ x", "curve": "y ~ s(x)", "forest": (RandomForestRegressor(), "y ~ x")}, data)
    """
    rule = FoldRule.taken_from(options)
    return _ranked(_candidates(models, options, data, rule), data, rule, metric, greater_is_better, refit, progress)


def drop_each_term(
    model: Any,
    data: Any,
    *,
    metric: Any = None,
    greater_is_better: bool | None = None,
    refit: str = "all",
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """`compare`'s table for a formula or GAM, named "(none)", and for it without each term, named by that term.

    The terms that matter most come last. All are scored on the rows that the whole model can use. `data`, `metric`,
    `greater_is_better`, `refit`, `progress` and other `options` are as for `cross_validate`.

    Example:
        ls.drop_each_term("log(Ozone) ~ s(Wind) + s(Temp) + Day", "examples/airquality.csv", seed=0)
    """
    rule = FoldRule.taken_from(options)
    whole = Candidate.of(model, **options).for_data(data, rule.folds)
    labels, models = zip(("(none)", whole.model), *_without_each_term(whole.model), strict=True)
    candidates = {
        label: replace(whole, model=each) for label, each in zip(distinct_labels(labels), models, strict=True)
    }
    return _ranked(candidates, data, rule, metric, greater_is_better, refit, progress)


def _without_each_term(model: Specification) -> Iterator[tuple[str, Specification]]:
    """A formula that serves several predictors, as that of a multinomial model may, loses the term in all."""
    serves = model.family.assign_formulas(model.n_given)
    for k, formula in enumerate(model.formulas[: model.n_given]):
        stated: list[ParametricTerm | SmoothTerm] = [*formula.terms, *formula.smooths]
        for term in stated if len(stated) > 1 or formula.intercept else ():
            smaller = _without(formula, term)
            formulas = (
                replace(smaller, response=own.response) if j == k else own
                for j, own in zip(serves, model.formulas, strict=True)
            )
            by = f":{term.by}" if isinstance(term, SmoothTerm) and term.by else ""
            yield term.label + by + (f" in formula {k + 1}" if k else ""), replace(model, formulas=tuple(formulas))


def _without(formula: Formula, term: ParametricTerm | SmoothTerm) -> Formula:
    terms = tuple(each for each in formula.terms if each is not term)
    return replace(formula, terms=terms, smooths=tuple(each for each in formula.smooths if each is not term))


def _ranked(
    candidates: dict[str, Candidate],
    data: Any,
    rule: FoldRule,
    metric: Any,
    greater_is_better: bool | None,
    refit: str,
    progress: bool | None,
) -> Any:
    check_refit(refit)
    metrics, results = _common_metrics(metric, greater_is_better, list(candidates.values())), []
    with Progress("Cross-validating", show=progress) as bar:
        studies = open_studies(list(candidates.values()), data, rule, bar)
        for name, own, study in zip(candidates, metrics, studies, strict=True):
            try:
                results.append(Evaluation(study, own, refit, bar, keep="scores").run(f"{name}: "))
            except InputError as error:
                raise type(error)(f"{name}: {error}") from error

    sign = -1 if results[0].greater_is_better else 1
    ranking = np.argsort([sign * result.cv_score for result in results], kind="stable")
    names, ranked = np.array(list(candidates), object)[ranking], [results[place] for place in ranking]
    best, scores = ranked[0], np.array([result.cv_score for result in ranked])
    with np.errstate(invalid="ignore"):
        paired = np.array([mean_and_error(r.cv_scores - best.cv_scores, best.fold_sizes, study.plan) for r in ranked])
    limit = sign * best.cv_score + np.nan_to_num(best.cv_se) if np.isfinite(best.cv_score) else np.nan
    table = {
        "model": names,
        "cv_score": scores,
        "cv_se": [result.cv_se for result in ranked],
        "difference": np.where(np.isfinite(scores), paired[:, 0], scores),
        "difference_se": paired[:, 1],
        "within_one_se": sign * scores <= limit,
        "metric": np.full(len(names), best.metric, object),
    }
    return make_table(table, table_kind(data))


def plot_comparison(table: Any, ax: "Axes | None" = None) -> "Figure":
    """The table that `compare` returns: each model's score and standard error, against the one-standard-error line.

    `ax` is your own axes.

    Example:
        ls.plot_comparison(ls.compare(["y ~ x", "y ~ s(x)"], data))
    """
    from lissom.plot.crossval import plot_ranking

    try:
        names, scores, errors, differences, paired, metric = (
            np.asarray(table[name]) for name in ("model", "cv_score", "cv_se", "difference", "difference_se", "metric")
        )
    except (LookupError, TypeError) as error:
        raise InputError(f"plot_comparison takes the table that compare returns ({error}).") from error
    rises = METRICS[metric[0]].greater_is_better if metric[0] in METRICS else (differences < 0).any()
    return plot_ranking(list(names), scores, errors, paired, str(metric[0]), ax, greater_is_better=bool(rises))


def _candidates(models: Any, options: dict[str, Any], data: Any, rule: FoldRule) -> dict[str, Candidate]:
    if isinstance(models, list | tuple) and all(isinstance(model, str) for model in models):
        models = {formula: formula for formula in models}
    if not isinstance(models, Mapping) or not models:
        raise InputError("compare takes names and models, as in {'line': 'y ~ x', 'curve': 'y ~ s(x)'}.")
    own = {name: value for name, value in options.items() if name not in OF_THE_MODEL}
    gams = {}
    for name, source in models.items():
        if isinstance(source, Chooser):  # which has no use for the options of the other models' fits
            gams[name] = source.candidate(data, rule, {key: options.get(key) for key in ("family", "weights")})
        elif not is_estimator_pair(source):
            gams[name] = Candidate.of(source, **(own if isinstance(source, GAM) else options))
    # An estimator is scored as the first GAM is.
    rival = next(iter(gams.values()), None)
    shared = {"family": rival.model.family, "weights": rival.weights} if rival else options
    candidates = {str(n): gams[n] if n in gams else Candidate.of(m, **shared) for n, m in models.items()}
    (first, model), *others = candidates.items()
    for name, other in others:
        ours, theirs = model.model.response_label, other.model.response_label
        if ours != theirs:
            raise InputError(
                f"{first!r} models {ours}, but {name!r} models {theirs}, and their losses cannot be compared. Use one "
                "response, and let the family's link do the transforming."
            )
        if not _same_weights(np.asarray(model.weights), np.asarray(other.weights)):
            raise InputError(f"{first!r} and {name!r} were fitted with different weights. Pass weights= for all.")
    return candidates


def _same_weights(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return np.array_equal(ours, theirs, equal_nan=ours.dtype.kind == theirs.dtype.kind == "f")


def _common_metrics(given: Any, greater_is_better: bool | None, candidates: list[Candidate]) -> list[Metric]:
    """One metric, as each candidate is scored by it."""
    families = [candidate.model.family for candidate in candidates]
    distributions = sorted({_distribution(family) for family in families})
    is_mixed, listed = len(distributions) > 1, " and ".join(distributions)
    q = next(filter(None, (family.quantile_levels for family in families)), None)
    if given is None:
        given = _default_for(candidates, is_mixed=is_mixed)
    metric, *_ = metrics = [metric_for(each, given, greater_is_better=greater_is_better, q=q) for each in candidates]
    if metric.losses and metric.name == "deviance":
        if is_mixed:
            raise InputError(f"Deviances of {listed} cannot be compared. Use metric='log_score', 'mse' or 'mae'.")
        if len({frozenset(candidate.model.formulas[0].strata) for candidate in candidates}) > 1:
            raise InputError("Partial likelihoods with different strata cannot be compared. Give each the same.")
        if not (has_fixed_deviance(families[0]) or isinstance(families[0].response, Classes)):
            warn("Each model estimates its own dispersion, so the deviance can favour a poor one. Use the log score.")
    if metric.losses and metric.name == "log_score" and is_mixed:
        is_weighted = candidates[0].weights is not None
        if is_weighted and len({_weights_narrow(family) for family in families}) > 1:
            raise InputError(
                f"Weights mean different things to {listed}, so their log scores cannot be compared. Write exposure "
                "as an offset, or use metric='mse' or 'mae'."
            )
        if len({family.discrete for family in families}) > 1:
            warn(
                f"The log scores of {listed} mix probabilities with densities, which agree only for counts that spread "
                "over many values. Check the ranking with metric='mse'."
            )
    return metrics


def _default_for(candidates: list[Candidate], *, is_mixed: bool) -> str:
    families = [candidate.model.family for candidate in candidates]
    if any(family.quantile_levels for family in families):
        return "pinball"
    if is_mixed and any(family.predicts_risk for family in families):
        return "concordance"
    if is_mixed and (
        not any(each.predicts_only_means for each in candidates) or not families[0].response.is_one_number
    ):
        return "log_score"
    return "mse" if is_mixed else metric_for(max(candidates, key=lambda each: each.predicts_only_means), None).name


def _distribution(family: Family) -> str:
    """The same for two families if their deviances are the same function, whatever their links."""
    fixed = ", ".join(f"{name}={value}" for name, value in family.to_dict()["parameters"].items())
    return family.name.removeprefix("quasi_") + (f"({fixed})" if fixed else "")


def _weights_narrow(family: Family) -> bool:
    """Whether a weight is a precision, trials or exposure, rather than a count of rows."""
    if not (family.has_distribution and family.response.is_one_number):
        return False
    family = family.with_shape(family.start_shape(0.5, 0.25))
    eta = [np.array([-0.5 if family.link.name == "log" else 0.5])] * family.n_predictors
    return bool(family.variance(np.array([2.0]), eta, 1.0) < family.variance(None, eta, 1.0))
