"""What `fit` and `cv` both say about an additive model and its score."""

from typing import TYPE_CHECKING, Any

from lissom.cli.report import Page

if TYPE_CHECKING:
    from lissom.crossval import CVResult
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


def add_score(page: Page, result: "CVResult") -> None:
    page.add_facts("Cross-validation", score_facts(result))
    page.add_figure("Cross-validation", result.plot)


def add_model(page: Page, model: "GAM", seed: int, level: float = 0.95) -> None:
    page.add_html("Summary", model.summary()._repr_html_())
    if model.terms:
        page.add_figure("Effects", lambda: model.plot(level=level))
    page.add_html("Diagnostics", model.check(seed)._repr_html_())
    page.add_figure("Diagnostics", lambda: model.plot_diagnostics(seed=seed))
