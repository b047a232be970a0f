"""Several models on the same folds of the same rows."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lissom.crossval.candidate import OF_THE_MODEL, Candidate
from lissom.crossval.evaluation import Evaluation, check_refit
from lissom.crossval.folds.rule import FoldRule
from lissom.crossval.metrics import Metric, has_fixed_deviance
from lissom.crossval.result import mean_and_error
from lissom.crossval.study import open_studies
from lissom.data import make_table, table_kind
from lissom.errors import InputError, warn
from lissom.families import Family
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
    refit: str = "all",
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """Rank formulas or GAMs by cross-validation, with the options of `cross_validate`.

    `models` maps names to them, or lists formulas. `family`, `knots` and `objects` apply only to the formulas.
    The table has the best model first. `difference` and `difference_se` pair each model's folds with the best's, and
    `within_one_se` says whether its score is at most the best score plus that score's standard error.
    """
    check_refit(refit)
    rule = FoldRule.taken_from(options)
    candidates = _candidates(models, options)
    loss = _common_metric(metric, candidates)
    with Progress("Cross-validating", show=progress) as bar:
        studies = open_studies(list(candidates.values()), data, rule, bar)
        plan, results = studies[0].plan, []
        for name, study in zip(candidates, studies, strict=True):
            try:
                results.append(Evaluation(study, loss, refit, bar).run(f"{name}: "))
            except InputError as error:
                raise type(error)(f"{name}: {error}") from error

    ranking = np.argsort([result.cv_score for result in results], kind="stable")
    names, ranked = np.array(list(candidates), object)[ranking], [results[place] for place in ranking]
    best, scores = ranked[0], np.array([result.cv_score for result in ranked])
    with np.errstate(invalid="ignore"):
        paired = np.array([mean_and_error(r.cv_scores - best.cv_scores, best.fold_sizes, plan) for r in ranked])
    table = {
        "model": names,
        "cv_score": scores,
        "cv_se": [result.cv_se for result in ranked],
        "difference": paired[:, 0],
        "difference_se": paired[:, 1],
        "within_one_se": scores <= best.cv_score + np.nan_to_num(best.cv_se),
        "metric": np.full(len(names), loss.name, object),
    }
    return make_table(table, table_kind(data))


def plot_comparison(table: Any, ax: "Axes | None" = None) -> "Figure":
    """The table that `compare` returns: each model's score and standard error, against the one-standard-error line."""
    from lissom.plot.crossval import plot_ranking

    try:
        names, scores, errors, paired, metric = (
            np.asarray(table[name]) for name in ("model", "cv_score", "cv_se", "difference_se", "metric")
        )
    except (LookupError, TypeError) as error:
        raise InputError(f"plot_comparison takes the table that compare returns ({error}).") from error
    return plot_ranking(list(names), scores, errors, paired, str(metric[0]), ax)


def _candidates(models: Any, options: dict[str, Any]) -> dict[str, Candidate]:
    if isinstance(models, list | tuple) and all(isinstance(model, str) for model in models):
        models = {formula: formula for formula in models}
    if not isinstance(models, Mapping) or not models:
        raise InputError("compare takes names and models, as in {'line': 'y ~ x', 'curve': 'y ~ s(x)'}.")
    own = {name: value for name, value in options.items() if name not in OF_THE_MODEL}
    candidates = {str(n): Candidate.of(m, **(own if isinstance(m, GAM) else options)) for n, m in models.items()}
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


def _common_metric(given: Any, candidates: dict[str, Candidate]) -> Metric:
    families = [candidate.model.family for candidate in candidates.values()]
    distributions = sorted({_distribution(family) for family in families})
    is_mixed, listed = len(distributions) > 1, " and ".join(distributions)
    metric, *_ = (Metric.of("log_score" if given is None and is_mixed else given, family) for family in families)
    if metric.function is None and metric.name == "deviance":
        if is_mixed:
            raise InputError(f"Deviances of {listed} cannot be compared. Use metric='log_score', 'mse' or 'mae'.")
        if not has_fixed_deviance(families[0]):
            warn("Each model estimates its own dispersion, so the deviance can favour a poor one. Use the log score.")
    if metric.needs_scale and is_mixed:
        is_weighted = next(iter(candidates.values())).weights is not None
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
    return metric


def _distribution(family: Family) -> str:
    """The same for two families if their deviances are the same function, whatever their links."""
    fixed = ", ".join(f"{name}={value}" for name, value in family.to_dict()["parameters"].items())
    return family.name.removeprefix("quasi_") + (f"({fixed})" if fixed else "")


def _weights_narrow(family: Family) -> bool:
    """Whether a weight is a precision, trials or exposure, rather than a count of rows."""
    family = family.with_shape(family.start_shape(0.5, 0.25))
    eta = [np.array([-0.5 if family.link.name == "log" else 0.5])] * family.n_predictors
    return bool(family.variance(np.array([2.0]), eta, 1.0) < family.variance(None, eta, 1.0))
