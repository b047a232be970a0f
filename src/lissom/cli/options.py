"""The options that subcommands share, and their translation into the library's arguments."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lissom.errors import InputError, unknown_name

if TYPE_CHECKING:
    from lissom.families import Family
    from lissom.models.gam import GAM

_model = partial(Option, rich_help_panel="Model")
_folds = partial(Option, rich_help_panel="Cross-validation")
output = partial(Option, rich_help_panel="Output")

DataFile = Annotated[
    str, Argument(metavar="FILE", help="A CSV, TSV or Parquet file, or a quoted pattern such as 'parts/*.parquet'.")
]
Json = Annotated[bool, output("--json", help="Print one JSON object instead of tables.")]
Plot = Annotated[Path | None, output(metavar="IMAGE", help="Draw the result as PNG, PDF or SVG.")]
Report = Annotated[Path | None, output(metavar="HTML", help="Write one self-contained page of tables and figures.")]
Save = Annotated[Path | None, output(metavar="MODEL", help="Save the model, for lissom predict or lissom.load.")]
ShowProgress = Annotated[
    bool | None,
    output("--progress/--no-progress", help="By default, a terminal shows a bar after a second.", show_default=False),
]


def _check_level(level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"--level is {level:g}; give a probability between 0 and 1, such as 0.95.")
    return level


Level = Annotated[float, output(metavar="P", help="The coverage of intervals and bands.", callback=_check_level)]


@dataclass(frozen=True)
class ModelOptions:
    family: Annotated[
        str,
        _model(
            metavar="NAME",
            help="gaussian, binomial, poisson, gamma, inverse_gaussian, quasi_binomial, quasi_poisson, tweedie, "
            "negative_binomial, beta, scaled_t, gaussian_location_scale or gamma_location_scale.",
        ),
    ] = "gaussian"
    link: Annotated[
        str | None, _model(metavar="NAME", help="identity, log, logit, probit, cloglog, inverse or sqrt.")
    ] = None
    parameter: Annotated[
        list[str] | None,
        _model(metavar="NAME=VALUE", help="A family's parameter, as in theta=2 or p=estimate. Repeatable."),
    ] = None
    scale_formula: Annotated[
        str | None, _model(metavar="FORMULA", help='The second formula of a location-scale family: "~ s(x)".')
    ] = None
    knots: Annotated[
        list[str] | None,
        _model(metavar="COLUMN=A,B", help="Knots, or a cyclic smooth's two ends: month=0.5,12.5. Repeatable."),
    ] = None
    method: Annotated[str, _model(metavar="NAME", help="How smoothness is chosen: GCV, REML, ML or NCV.")] = "GCV"
    weights: Annotated[str | None, _model(metavar="COLUMN", help="Precisions, exposures or trials.")] = None
    select: Annotated[bool, _model("--select", help="Let a smooth shrink to nothing.")] = False
    gamma: Annotated[float, _model(metavar="NUMBER", help="Above 1, favour smoother fits.")] = 1.0
    neighbours: Annotated[
        str | None,
        _model(metavar="COLUMN", help="What NCV leaves out with a row: its group (site), or all within reach (t=4)."),
    ] = None

    def build(self, formula: str) -> "GAM":
        from lissom.models.gam import GAM

        formulas = formula if self.scale_formula is None else [formula, self.scale_formula]
        family = self._family()
        if family.n_predictors > 1 and self.scale_formula is None:
            raise InputError(f'The {family.name} family needs a second formula, as in --scale-formula "~ s(x)".')
        if family.n_predictors == 1 and self.scale_formula is not None:
            raise InputError("--scale-formula needs --family gaussian_location_scale or gamma_location_scale.")
        given = _assignments(self.knots, "--knots", "month=0.5,12.5")
        knots = {name: [_knot(text) for text in values.split(",")] for name, values in given.items()}
        return GAM(formulas, family, knots=knots or None)

    def fit_arguments(self, progress: bool | None) -> dict[str, Any]:
        neighbours: Any = self.neighbours
        if neighbours and "=" in neighbours:
            column, _, distance = neighbours.rpartition("=")
            neighbours = column, read_number(distance, "--neighbours")
        arguments = {"method": self.method, "select": self.select, "weights": self.weights, "gamma": self.gamma}
        return arguments | {"neighbours": neighbours, "progress": progress}

    def _family(self) -> "Family":
        from lissom.families import resolve_family

        family = resolve_family(self.family)
        values = family.to_dict()["parameters"]
        for name, text in _assignments(self.parameter, "--parameter", "theta=2").items():
            if not values:
                raise InputError(f"The {family.name} family has no parameters; leave out --parameter.")
            if name not in values:
                raise InputError(unknown_name(f"{family.name} parameter", name, values))
            values[name] = None if text.lower() in ("estimate", "none") else read_number(text, f"--parameter {name}")
        return type(family)(link=self.link, **values)


@dataclass(frozen=True)
class FoldOptions:
    folds: Annotated[
        str | None,
        _folds(
            metavar="HOW", help="A number (10 by default), loo, stratified, blocked, forward, or a column of labels."
        ),
    ] = None
    n_folds: Annotated[int | None, _folds(metavar="N", help="The number of stratified, blocked or forward folds.")] = (
        None
    )
    groups: Annotated[str | None, _folds(metavar="COLUMN", help="Keep each group in one fold.")] = None
    order: Annotated[str | None, _folds(metavar="COLUMN", help="What blocked and forward folds follow.")] = None
    gap: Annotated[int, _folds(metavar="ROWS", help="Rows left out between training and test rows.")] = 0
    repeats: Annotated[int, _folds(metavar="N", help="How many times to draw the folds.")] = 1
    refit: Annotated[
        str, _folds(metavar="WHAT", help="What each fold learns anew: all, smoothing or coefficients.")
    ] = "all"
    metric: Annotated[
        str | None, _folds(metavar="NAME", help="deviance, mse, mae or log_score. The default suits the family.")
    ] = None
    seed: Annotated[int, _folds(metavar="N", min=0, help="The seed of everything random.")] = 0

    @property
    def any_given(self) -> bool:
        return replace(self, seed=0) != FoldOptions()

    @property
    def arguments(self) -> dict[str, Any]:
        arguments = {name: value for name, value in vars(self).items() if value is not None}
        if self.folds is not None and (self.folds == "loo" or self.folds.removeprefix("-").isdecimal()):
            if self.n_folds is not None:
                raise InputError(f"--folds {self.folds} already sets the number of folds; leave out --n-folds.")
            count = arguments.pop("folds")
            arguments["n_folds"] = count if count == "loo" else int(count[:100])
        return arguments


@dataclass(frozen=True)
class PredictOptions:
    interval: Annotated[
        str | None, Option(metavar="KIND", help="Add se, lower and upper: confidence, prediction or simultaneous.")
    ] = None
    level: Level = 0.95
    scale: Annotated[str, Option(metavar="NAME", help="response, or link for the linear predictor.")] = "response"
    exclude: Annotated[
        list[str] | None, Option(metavar="TERM", help="Leave out a term, or offset for rates. Repeatable.")
    ] = None
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="The trials, exposure or precision behind a prediction interval.")
    ] = None
    terms: Annotated[bool, Option("--terms", help="Add each term's contribution, on the link scale.")] = False
    parameters: Annotated[bool, Option("--parameters", help="Add each parameter of the distribution.")] = False
    derivative: Annotated[
        list[int] | None, Option(metavar="ORDER", help="For a local polynomial: give one order for each covariate.")
    ] = None
    seed: Annotated[int, Option(metavar="N", min=0, help="The seed of simulated intervals.")] = 0

    def __post_init__(self) -> None:
        if self.weights is not None and self.interval != "prediction":
            raise InputError("--weights describes a new response, so it needs --interval prediction.")


def read_number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} needs a number, such as 0.5, but got {text!r}.") from None


def _knot(text: str) -> float:
    """A number, or an ISO date in days."""
    with suppress(ValueError):
        return float(text)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"--knots needs numbers, or dates such as 2024-01-31, but got {text!r}.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400


def _assignments(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    values = {}
    for text in texts or ():
        name, _, value = map(str.strip, text.rpartition("="))
        if not name or name in values:
            raise InputError(f"{option} got {text!r}. Give each name once, as in {option} {example}.")
        values[name] = value
    return values
