"""`lissom smooth`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lissom.cli import terminal
from lissom.cli.destinations import check_destinations, write_figure
from lissom.cli.options import DataFile, Json, Level, Plot, Report, Save, ShowProgress, read_number, refuse_repeats
from lissom.cli.report import Page
from lissom.progress import waiting

if TYPE_CHECKING:
    from lissom.data import Columns, Source
    from lissom.models.local_polynomial import LocalPolynomial

EXAMPLES = [
    "lissom smooth air.csv --x Temp --y Ozone --plot ozone.png",
    "lissom smooth air.csv --x Temp --x Wind --y Ozone --span 0.5 --degree 2 --robust",
]
_TITLES = {"n_obs": "rows", "cv_score": "leave-one-out MSE"}


def smooth(
    file: DataFile,
    x: Annotated[list[str], Option("--x", "-x", metavar="COLUMN", help="A covariate. Give one to three.")],
    y: Annotated[str, Option("--y", "-y", metavar="COLUMN", help="The response.")],
    degree: Annotated[int, Option(metavar="N", help="The local polynomial's degree, 0 to 3.")] = 1,
    bandwidth: Annotated[
        float | None, Option(metavar="H", help="The window's half-width; in days, for dates. Chosen if left out.")
    ] = None,
    span: Annotated[
        str | None, Option(metavar="SHARE", help="The share of the rows in each window (loess), or cv to choose it.")
    ] = None,
    kernel: Annotated[
        str | None,
        Option(metavar="NAME", help="uniform, triangular, epanechnikov, biweight, triweight, tricube or gaussian."),
    ] = None,
    robust: Annotated[bool, Option("--robust", help="Give less weight to outliers.")] = False,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="Inverse variances.")] = None,
    as_json: Json = False,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    level: Level = 0.95,
    progress: ShowProgress = None,
) -> None:
    """Fit a local polynomial, with its bandwidth chosen by exact leave-one-out."""
    check_destinations([file], files=[save, report], images=[plot])
    refuse_repeats("column", [*x, y])
    from lissom.data import read_columns
    from lissom.models.local_polynomial import LocalPolynomial

    share: Any = span if span in (None, "cv") else read_number(str(span), "--span")
    model = LocalPolynomial(degree, kernel, bandwidth, share, robust)
    with waiting("Smoothing", progress):
        columns = read_columns(file, [*x, y] if weights is None else [*x, y, weights])
        model.fit(_part(columns, x), _part(columns, [y]), None if weights is None else _part(columns, [weights]))
        result = _describe(model)
    facts = {_TITLES.get(name, name): value for name, value in result.items() if value is not None}
    if save:
        model.save(save)
    if plot:
        write_figure(plot, lambda: model.plot(level))
    title = f"Local regression of {y} on {', '.join(x)}"
    if report:
        page = Page(title, file)
        page.add_facts("Summary", facts)
        page.add_figure("Fit", lambda: model.plot(level))
        if model.state.curve is not None:
            page.add_figure("Cross-validation", model.plot_cv)
        page.write(report)
    if as_json:
        terminal.show_json({"x": x, "y": y} | result)
    else:
        terminal.show(f"{title}\n")
        terminal.show_facts(facts)


def _part(columns: "Columns", names: list[str]) -> "Source":
    """Some columns as a frame, with a name for the axis that shows it."""
    from lissom.data import open_source, read_columns

    part = open_source(read_columns(columns, names))
    part.name = ", ".join(names)
    return part


def _describe(model: "LocalPolynomial") -> dict[str, Any]:
    names = ("n_obs", "degree", "kernel", "robust", "bandwidth", "span", "edf", "cv_score")
    return {name: getattr(model, name) for name in names}
