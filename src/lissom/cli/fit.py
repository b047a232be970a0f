"""`lissom fit`."""

from typing import Annotated, Any

from typer import Argument, Option

from lissom.cli import terminal
from lissom.cli.destinations import check_destinations, write_figure
from lissom.cli.fold_options import FoldOptions
from lissom.cli.model_options import ModelOptions
from lissom.cli.options import DataFile, Json, Level, NaValues, Plot, Report, Save, ShowProgress, output
from lissom.cli.report import Page
from lissom.cli.sections import add_model, score_facts
from lissom.errors import InputError

EXAMPLES = [
    'lissom fit air.csv "log(Ozone) ~ s(Wind) + s(Temp)" --report air.html',
    'lissom fit claims.parquet "n ~ s(age) + offset(log(years))" --family poisson --save claims.lissom',
    "lissom fit houses.csv --target price --exclude address",
]
_USUAL_FOLDS = 10
_FINDINGS = (
    "converged",
    "raise_k",
    "autocorrelated",
    "autocorrelation",
    "autocorrelation_p_value",
    "dispersion",
    "advice",
)


def fit(
    file: DataFile,
    options: ModelOptions,
    folds: FoldOptions,
    formula: Annotated[
        str | None, Argument(metavar="[FORMULA]", help='In mgcv\'s language, such as "y ~ s(x) + factor(g)".')
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="In place of a formula: choose a model of this column.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column that --target may not use. Repeatable.")
    ] = None,
    as_json: Json = False,
    check: Annotated[bool, output("--check", help="Also check convergence, basis sizes and autocorrelation.")] = False,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    level: Level = 0.95,
    na: NaValues = None,
    progress: ShowProgress = None,
) -> None:
    """Fit an additive model and summarise it. --report, or any fold option, adds a cross-validation score."""
    check_destinations([file], files=[save, report], images=[plot])
    from lissom.data import open_file

    candidate: Any
    folding = folds.arguments
    if formula is not None and target is None and not exclude:
        candidate, fitting = options.build(formula), options.fit_arguments(progress)
        model = options.build(formula).fit(source := open_file(file, na or ()), **fitting)
    elif formula is None and target is not None:
        roles = {"groups": folds.groups, "order": folds.order, "seed": folds.seed}
        candidate, fitting = options.search(target, exclude=exclude or (), **roles), {"progress": progress}
        model = candidate.fit(source := open_file(file, na or ()), **fitting)
        folding = {"folds": "forward"} | folding if folds.order else folding
    else:
        raise InputError("Give either a FORMULA, or --target COLUMN and perhaps --exclude.")
    score = None
    if report or folds.any_given:
        from lissom.crossval import cross_validate

        if model.n_obs < _USUAL_FOLDS:
            folding = {"n_folds": model.n_obs} | folding
        score = cross_validate(candidate, source, **fitting, **folding)
    if save:
        model.save(save)
    if plot:
        write_figure(plot, lambda: model.plot(level=level))
    if report and score:
        page = Page(f"Additive model of {model.specification.response_label}", file, model.summary().formula)
        add_model(page, model, folds.seed, level, score)
        page.write(report)

    checked = model.check(folds.seed) if check else None
    if as_json:
        record = model.summary().to_dict() | {"passes": model.passes}
        if model.state.steps:
            record["selection"] = [step._asdict() for step in model.state.steps]
        if checked:
            record["check"] = {name: getattr(checked, name) for name in _FINDINGS}
        terminal.show_json(record | ({"cv": score.to_dict()} if score else {}))
        return
    terminal.show(model.summary())
    if checked:
        terminal.show(f"\n{checked}")
    if score:
        terminal.show("")
        terminal.show_facts(score_facts(score))
