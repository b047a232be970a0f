"""Cross-validation of one model."""

from collections.abc import Sequence
from typing import Any

from lissom.crossval.candidate import Candidate, Chooser, metric_for
from lissom.crossval.evaluation import Evaluation, check_refit
from lissom.crossval.folds.rule import FoldRule
from lissom.crossval.result import CVResult
from lissom.crossval.study import open_studies
from lissom.progress import Progress


def cross_validate(
    formula: Any,
    data: Any,
    *,
    family: Any = None,
    n_folds: int | str = 10,
    method: str | None = None,
    metric: Any = None,
    greater_is_better: bool | None = None,
    select: bool | None = None,
    seed: Any = None,
    folds: Any = None,
    groups: Any = None,
    order: Any = None,
    gap: Any = 0,
    coordinates: Sequence[str] | None = None,
    repeats: int = 1,
    refit: str = "all",
    progress: bool | None = None,
    **fit_options: Any,
) -> CVResult:
    """Estimate a model's loss on new rows.

    Args:
        formula: A formula, or a GAM, which brings its family, knots and, if fitted, its fit options. Or a
            pair such as `(RandomForestRegressor(), "y ~ a + b")`, with a scikit-learn estimator or a LocalPolynomial.
            Or `Auto(target)`, which chooses a formula in each fold.
        data: A table or a lazy source.
        n_folds: From 2 to the number of usable rows (or groups); "loo" leaves one out at a time.
        method: As for `GAM.fit`, like `select` and `fit_options`. By default a fitted GAM's, or else "REML".
        metric: "deviance", "log_score", "mse", "mae", "brier", "crps", "pinball", "auc", "gini", "concordance", or a
            function of the response and the prediction. The default suits the family: mostly the deviance, or the
            log score if the family estimates its shape.
        greater_is_better: Which way a function runs. By default that is found by trying it on good and bad predictions.
        seed: Of the random folds.
        folds: Labels, a column of them, a scikit-learn splitter, "random", "stratified", "blocked", "forward" or
            "spatial". By default they are random, unless the model has `correlation` or `neighbours`: then they are
            blocks or groups that keep its dependent rows together.
        groups: A column or an array. No fold trains on a group that it tests.
        order: The column that blocked and forward folds follow; by default, the order of the rows.
        gap: What those folds leave out between training and test rows: a number of distinct times, or a duration.
            For spatial folds, a distance.
        coordinates: The columns that place the rows, for spatial folds.
        repeats: How many times random folds are drawn.
        refit: What each fold learns anew: "all", "smoothing" (not the basis) or "coefficients" (those alone).
        progress: Whether to show a bar. By default it shows after a second, in a terminal or notebook.

    Example:
        ls.cross_validate("log(Ozone) ~ s(Wind)", "examples/airquality.csv", seed=0).interval()
    """
    check_refit(refit)
    rule = FoldRule(n_folds, seed, folds, groups, order, gap, repeats, coordinates)
    options = {"family": family, "method": method, "select": select, **fit_options}
    is_chooser = isinstance(formula, Chooser)
    candidate = formula.candidate(data, rule, options) if is_chooser else Candidate.of(formula, **options)
    loss = metric_for(candidate, metric, greater_is_better=greater_is_better)
    with Progress("Cross-validating", show=progress) as bar:
        [study] = open_studies([candidate], data, rule, bar)
        return Evaluation(study, loss, refit, bar).run()
