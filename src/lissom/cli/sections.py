"""What `fit` and `cv` both say about an additive model and its score."""

import math
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from lissom.cli.report import Page
from lissom.errors import InputError

if TYPE_CHECKING:
    from lissom.crossval import CVResult
    from lissom.inference.summary import Summary
    from lissom.models.gam import GAM


def score_facts(result: "CVResult") -> dict[str, Any]:
    return {
        "CV score": result.cv_score,
        "standard error": result.cv_se,
        "metric": result.metric,
        "folds": f"{result.n_folds:,}" + (f", drawn {result.repeats} times" if result.repeats > 1 else ""),
        "rows": result.n_obs,
        "refit": result.refit if result.exact else f"{result.refit}, by one Newton step",
    }


def term_table(model: "GAM") -> dict[str, Any]:
    """Each term's test, with the most important first. The oldest files hold no importance."""
    from lissom.inference import anova
    from lissom.inference.contributions import importance_table

    tests = anova.term_table(model.state.fit)
    if model.state.all_statistics.profile is None:
        return tests
    ranking = importance_table(model.state.fit, model.state.profile)
    order = [list(tests["term"]).index(term) for term in ranking["term"]]
    return ranking | {name: values[order] for name, values in tests.items()}


def add_model(page: Page, model: "GAM", seed: int, level: float = 0.95, score: "CVResult | None" = None) -> None:
    """From what a reader needs first to what only a reviewer will."""
    summary, check = model.summary(level=level), model.check(seed)
    page.add_facts("Model", _facts(summary))
    page.add_list("Advice", check.advice)
    if model.terms:
        _add_effects(page, model, level)
    if score:
        page.add_facts("Cross-validation", score_facts(score))
        page.add_panel("Cross-validation", score.plot, "the score of each fold", "Each fold")
        with suppress(InputError):  # not every response can be set against its prediction
            page.add_panel(
                "Cross-validation",
                score.plot_calibration,
                "held-out predictions against what was observed",
                "Calibration",
            )
    page.add_html("Summary", summary.html(leaving_out=(summary.formula, "Advice")))
    page.add_html("Diagnostics", check.html(leaving_out=("Advice",)))
    page.add_figure("Diagnostics", lambda: model.plot_diagnostics(seed=seed), "the residuals")


def _facts(summary: "Summary") -> dict[str, Any]:
    dropped = f", after dropping {summary.n_missing:,} with missing values" if summary.n_missing else ""
    facts = {"family": summary.family, "rows": f"{summary.n_obs:,}{dropped}", "smoothness chosen by": summary.method}
    if summary.modelled_level is not None:
        facts = {"modelled level": summary.modelled_level} | facts
    if math.isfinite(summary.deviance_explained):
        facts["deviance explained"] = f"{summary.deviance_explained:.1%}"
    return facts | {"degrees of freedom": f"{summary.edf:.1f}"}


def _add_effects(page: Page, model: "GAM", level: float) -> None:
    from lissom.display import as_text
    from lissom.plot.effects import MOST_PANELS, response_panels

    fit, table = model.state.fit, term_table(model)
    page.add_note("Importance", "The standard deviation of what each term adds to the linear predictor, and its test.")
    shown = {name: [as_text(name, value) for value in table[name]] for name in ("term", "importance", "df", "p_value")}
    page.add_table("Importance", shown, table["importance"].tolist())

    labels = list(dict.fromkeys(fit.design.term(label).shared_label for label in table["term"]))
    first = f" Only the {MOST_PANELS} most important terms are drawn." if len(labels) > MOST_PANELS else ""
    bands = f"Bands are {100 * level:g}% pointwise, and each panel has its own axis.{first}"
    labels, heading = labels[:MOST_PANELS], "Effects on the response"
    panels = response_panels(fit, labels, with_groups=False)
    if panels:
        page.add_note(heading, f"The mean prediction when a column is set to each value in every row. {bands}")
    for column, by in panels:
        page.add_panel(heading, partial(model.plot_predictions, column, by, level=level), f"the effect of {column}")
    page.add_note("Terms", f"What each term adds to the linear predictor. {bands}")
    for label in labels:
        page.add_panel("Terms", partial(model.plot, label, level=level, overlay=True), label)
