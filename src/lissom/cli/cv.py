"""`lissom cv`."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument

from lissom.cli import terminal
from lissom.cli.destinations import Drawing, check_destinations, write_figure
from lissom.cli.fold_options import FoldOptions
from lissom.cli.model_options import ModelOptions
from lissom.cli.options import DataFile, Json, NaValues, Plot, Report, ShowProgress, refuse_repeats
from lissom.cli.report import Page
from lissom.cli.sections import add_model, score_facts

if TYPE_CHECKING:
    from lissom.data import Source
    from lissom.models.gam import GAM

EXAMPLES = [
    'lissom cv air.csv "Ozone ~ Temp" "Ozone ~ s(Temp)" "Ozone ~ s(Temp) + s(Wind)"',
    'lissom cv sales.csv "units ~ s(day)" --family poisson --folds forward --order day',
]
_HEADINGS = {
    "model": "model",
    "cv_score": "score",
    "cv_se": "se",
    "difference": "vs best",
    "difference_se": "its se",
    "within_one_se": "within 1 se",
}


def cv(
    file: DataFile,
    formulas: Annotated[
        list[str], Argument(metavar="FORMULA...", help="One formula to score, or several to compare on the same folds.")
    ],
    options: ModelOptions,
    folds: FoldOptions,
    as_json: Json = False,
    plot: Plot = None,
    report: Report = None,
    na: NaValues = None,
    progress: ShowProgress = None,
) -> None:
    """Score a model by cross-validation, or rank several. The best comes first."""
    check_destinations([file], files=[report], images=[plot])
    from lissom.data import open_file

    refuse_repeats("formula", formulas)
    models = {formula: options.build(formula) for formula in formulas}
    fitting = options.fit_arguments(progress)
    arguments, source = fitting | folds.arguments, open_file(file, na or ())
    page = Page("Cross-validation" if len(models) == 1 else f"Comparison of {len(models)} models", file)
    outcome = (_score if len(models) == 1 else _rank)(models, source, arguments)
    if plot:
        write_figure(plot, outcome.draw)
    if report:
        if outcome.table:
            page.add_table("Cross-validation", outcome.table)
        page.add_facts("Cross-validation", outcome.facts)
        page.add_figure("Cross-validation", outcome.draw)
        page.add_note("Model", outcome.best)
        add_model(page, models[outcome.best].fit(source, **fitting), folds.seed)
        page.write(report)
    if as_json:
        terminal.show_json(outcome.record)
        return
    if outcome.table:
        terminal.show_table(outcome.table)
        terminal.show("")
    terminal.show_facts(outcome.facts)


class _Outcome(NamedTuple):
    best: str
    record: dict[str, Any]
    table: terminal.Table | None
    facts: dict[str, Any]
    draw: Drawing


def _score(models: dict[str, "GAM"], source: "Source", arguments: dict[str, Any]) -> _Outcome:
    from lissom.crossval import cross_validate

    [(formula, model)] = models.items()
    result = cross_validate(model, source, **arguments)
    return _Outcome(formula, result.to_dict(), None, {"model": formula} | score_facts(result), result.plot)


def _rank(models: dict[str, "GAM"], source: "Source", arguments: dict[str, Any]) -> _Outcome:
    from lissom import crossval
    from lissom.crossval.metrics import METRICS

    ranking = crossval.compare(models, source, **arguments)
    rows = [dict(zip(ranking, row, strict=True)) for row in zip(*ranking.values(), strict=True)]
    best, metric = rows[0]["model"], rows[0]["metric"]
    table = {heading: ranking[name] for name, heading in _HEADINGS.items()}
    record = {"best": best, "metric": metric, "models": rows}
    facts = {
        "best": best,
        "metric": f"{metric} ({'higher' if METRICS[metric].greater_is_better else 'lower'} is better)",
    }
    return _Outcome(best, record, table, facts, lambda: crossval.plot_comparison(ranking))
