"""`lissom smooth`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lissom.cli import terminal
from lissom.cli.destinations import check_destinations, write_figure
from lissom.cli.options import (
    BiasCorrected,
    DataFile,
    Json,
    Level,
    NaValues,
    Plot,
    Report,
    Save,
    ShowProgress,
    Variance,
    read_number,
    read_numbers,
    refuse_repeats,
)
from lissom.cli.report import Page
from lissom.errors import check_choice
from lissom.progress import waiting

if TYPE_CHECKING:
    from lissom.data import Columns, Source
    from lissom.models.local_polynomial import LocalPolynomial

EXAMPLES = [
    "lissom smooth air.csv --x Temp --y Ozone --plot ozone.png",
    "lissom smooth air.csv --x Temp --x Wind --y Ozone --span 0.5 --degree 2 --robust",
    "lissom smooth visits.csv --x age --y cured --family binomial --groups patient",
]


def smooth(
    file: DataFile,
    x: Annotated[list[str], Option("--x", "-x", metavar="COLUMN", help="A covariate. Give one to three.")],
    y: Annotated[str, Option("--y", "-y", metavar="COLUMN", help="The response.")],
    family: Annotated[str, Option(metavar="NAME", help="gaussian, binomial, poisson or gamma.")] = "gaussian",
    degree: Annotated[
        str, Option(metavar="N", help="The local polynomial's degree, 0 to 3, or cv to choose it.")
    ] = "1",
    bandwidth: Annotated[
        str | None,
        Option(
            metavar="H",
            help="The window's half-width (in days, for dates), one for each --x as in 2,0.5, or a way to choose it: "
            "cv, aicc, plugin or each. Chosen if left out.",
        ),
    ] = None,
    span: Annotated[
        str | None, Option(metavar="SHARE", help="The share of the rows in each window (loess), or cv to choose it.")
    ] = None,
    kernel: Annotated[
        str | None,
        Option(metavar="NAME", help="uniform, triangular, epanechnikov, biweight, triweight, tricube or gaussian."),
    ] = None,
    robust: Annotated[bool, Option("--robust", help="Give less weight to outliers.")] = False,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="Inverse variances, trials or exposures.")] = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Leave out whole groups in the score, and cluster the band.")
    ] = None,
    gap: Annotated[
        float, Option(metavar="DISTANCE", help="The same for the rows this near in x, as in a time series.")
    ] = 0,
    variance: Variance = None,
    bias_corrected: BiasCorrected = False,
    as_json: Json = False,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    level: Level = 0.95,
    na: NaValues = None,
    progress: ShowProgress = None,
) -> None:
    """Fit a local polynomial, with its bandwidth chosen by exact leave-one-out."""
    check_destinations([file], files=[save, report], images=[plot])
    refuse_repeats("column", [*x, y])
    from lissom.data import open_file, read_columns
    from lissom.data.identifiers import Identifier
    from lissom.local.bands import VARIANCES
    from lissom.models.local_polynomial import LocalPolynomial

    check_choice("variance", variance or "local", VARIANCES)
    share: Any = span if span in (None, "cv") else read_number(str(span), "--span")
    order: Any = int(degree) if degree.isdecimal() else degree
    width: Any = bandwidth if bandwidth is None or bandwidth.isalpha() else read_numbers(bandwidth, "--bandwidth")
    model = LocalPolynomial(order, kernel, width, share, robust, family=family)
    with waiting("Smoothing", progress):
        extras = {"weights": weights, "groups": groups and Identifier(groups)}
        columns = read_columns(open_file(file, na or ()), list(dict.fromkeys([*x, y, *filter(None, extras.values())])))
        parts = {option: _part(columns, [name]) for option, name in extras.items() if name}
        model.fit(_part(columns, x), _part(columns, [y]), gap=gap, **parts)
        result, sample = _describe(model), model.state.sample
    titles = {"n_obs": "rows", "cv_score": f"{sample.deletion} {'MSE' if model.family == 'gaussian' else 'deviance'}"}
    facts = {titles.get(name, name): value for name, value in result.items() if value is not None}
    if isinstance(facts.get("bandwidth"), list):
        facts["bandwidth"] = ", ".join(f"{name}: {h:.4g}" for name, h in zip(x, facts["bandwidth"], strict=True))
    band: dict[str, Any] = {"variance": variance, "bias_corrected": bias_corrected}
    if save:
        model.save(save)
    if plot:
        write_figure(plot, lambda: model.plot(level, **band))
    title = f"Local regression of {sample.y_name} on {', '.join(x)}"
    if report:
        page = Page(title, file)
        page.add_facts("Summary", facts)
        page.add_figure("Fit", lambda: model.plot(level, **band))
        if model.state.is_bridged:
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
    names = ("n_obs", "family", "degree", "kernel", "robust", "bandwidth", "span", "edf", "cv_score")
    values = {name: getattr(model, name) for name in names}
    return values | {"bandwidth": list(each)} if isinstance(each := model.state.setting.bandwidth, tuple) else values
