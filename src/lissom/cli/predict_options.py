"""What `lissom predict` is asked to estimate."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from lissom.cli.options import BiasCorrected, Level, Variance
from lissom.errors import InputError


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
    unknown: Annotated[
        str, Option(metavar="NAME", help="A new level of a fixed factor is an error, or takes the average.")
    ] = "error"
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="The trials, exposure or precision behind a prediction interval.")
    ] = None
    terms: Annotated[bool, Option("--terms", help="Add each term's contribution, on the link scale.")] = False
    parameters: Annotated[bool, Option("--parameters", help="Add each parameter of the distribution.")] = False
    quantile: Annotated[
        list[float] | None, Option(metavar="Q", help="Add this quantile of the distribution, as in 0.9. Repeatable.")
    ] = None
    time: Annotated[
        list[float] | None, Option(metavar="T", help="Add the probability of surviving past this time. Repeatable.")
    ] = None
    derivative: Annotated[
        list[int] | None, Option(metavar="ORDER", help="For a local polynomial: give one order for each covariate.")
    ] = None
    variance: Variance = None
    bias_corrected: BiasCorrected = False
    seed: Annotated[int, Option(metavar="N", min=0, help="The seed of simulated intervals.")] = 0

    def __post_init__(self) -> None:
        if (self.variance or self.bias_corrected) and self.interval is None:
            raise InputError("--variance and --bias-corrected describe a band, so they need --interval confidence.")
        if self.weights is not None and self.interval != "prediction" and not self.quantile:
            raise InputError("--weights describes a new response, so it needs --interval prediction or --quantile.")
