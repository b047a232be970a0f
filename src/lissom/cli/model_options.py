"""The options that state a model and its fit, and their translation into the library's arguments."""

import json
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lissom.cli.options import read_assignments, read_number, read_numbers
from lissom.errors import InputError, unknown_name

if TYPE_CHECKING:
    from lissom.families import Family
    from lissom.models.gam import GAM
    from lissom.selection import Auto

_model = partial(Option, rich_help_panel="Model")
_OF_A_SEARCH = ("family", "link", "parameter", "weights")


@dataclass(frozen=True)
class ModelOptions:
    family: Annotated[
        str | None,
        _model(
            metavar="NAME",
            help="gaussian (the default), binomial, poisson, gamma, inverse_gaussian, quasi_binomial, quasi_poisson, "
            "tweedie, negative_binomial, beta, scaled_t, gaussian_location_scale, gamma_location_scale, ordinal, "
            "multinomial, hurdle_poisson, zero_inflated_poisson, zero_inflated_negative_binomial, censored_normal, "
            "censored_logistic, weibull, cox, quantile, gev or sinh_arcsinh.",
        ),
    ] = None
    link: Annotated[
        str | None, _model(metavar="NAME", help="identity, log, logit, probit, cloglog, inverse or sqrt.")
    ] = None
    parameter: Annotated[
        list[str] | None,
        _model(metavar="NAME=VALUE", help="A family's parameter, as in theta=2, p=estimate or q=0.1,0.9. Repeatable."),
    ] = None
    next_formula: Annotated[
        list[str] | None,
        _model(
            "--next-formula",
            "--scale-formula",
            metavar="FORMULA",
            help='The formula of the next linear predictor, as in "~ s(x)". Repeatable; those left out are "~ 1".',
        ),
    ] = None
    knots: Annotated[
        list[str] | None,
        _model(metavar="COLUMN=A,B", help="Knots, or a cyclic smooth's two ends: month=0.5,12.5. Repeatable."),
    ] = None
    objects: Annotated[
        Path | None,
        _model(metavar="FILE", help='A JSON file of the values that the formula names, such as {"nb": {...}}.'),
    ] = None
    method: Annotated[str, _model(metavar="NAME", help="How smoothness is chosen: REML, GCV, ML or NCV.")] = "REML"
    weights: Annotated[str | None, _model(metavar="COLUMN", help="Precisions, exposures or trials.")] = None
    select: Annotated[bool, _model("--select", help="Let a smooth shrink to nothing.")] = False
    gamma: Annotated[float, _model(metavar="NUMBER", help="Above 1, favour smoother fits.")] = 1.0
    neighbours: Annotated[
        str | None,
        _model(
            metavar="COLUMN",
            help="What NCV leaves out with a row: its group (site), or all within reach (t=4 or east,north=0.5), or "
            "those of its group within reach (t=4,site).",
        ),
    ] = None
    extrapolate: Annotated[
        str, _model(metavar="NAME", help="Beyond the fitted range, predictions go on as a line (linear) or stay flat.")
    ] = "linear"
    correlation: Annotated[
        str | None,
        _model(
            metavar="COLUMN", help="AR(1) errors along a column (t), within series (t,site), with rho (t,site=0.7)."
        ),
    ] = None
    missing: Annotated[
        str, _model(metavar="NAME", help="Rows that lack a covariate are left out (drop) or modelled (indicator).")
    ] = "drop"

    def build(self, formula: str) -> "GAM":
        from lissom.models.gam import GAM

        formulas, family = [formula, *(self.next_formula or ())], self._family()
        given = read_assignments(self.knots, "--knots", "month=0.5,12.5")
        knots = {name: [_knot(text) for text in values.split(",")] for name, values in given.items()}
        return GAM(formulas, family, knots=knots or None, objects=_read_objects(self.objects) if self.objects else None)

    def search(self, target: str, **arguments: Any) -> "Auto":
        """Without --family, it chooses the family too."""
        from lissom.selection import Auto

        for field in fields(self):
            if field.name not in _OF_A_SEARCH and getattr(self, field.name) != field.default:
                raise InputError(f"--target chooses the fit's options. Leave out --{field.name.replace('_', '-')}.")
        family = self._family() if self.family or self.link or self.parameter else None
        return Auto(target, family=family, weights=self.weights, **arguments)

    def fit_arguments(self, progress: bool | None) -> dict[str, Any]:
        """Each option that is named like one of `GAM.fit`."""
        from lissom.models.gam import GAM

        arguments = {name: value for name, value in vars(self).items() if name in signature(GAM.fit).parameters}
        return arguments | {
            "neighbours": _neighbours(self.neighbours),
            "correlation": _correlation(self.correlation),
            "progress": progress,
        }

    def _family(self) -> "Family":
        from lissom.families import resolve_family

        family = resolve_family(self.family)
        values = family.to_dict()["parameters"]
        for name, text in read_assignments(self.parameter, "--parameter", "theta=2").items():
            if not values:
                raise InputError(f"The {family.name} family has no parameters; leave out --parameter.")
            if name not in values:
                raise InputError(unknown_name(f"{family.name} parameter", name, values))
            values[name] = _parameter(name, text, values[name])
        return type(family)(link=self.link, **values)


def _correlation(text: str | None) -> Any:
    from lissom.fitting.dependence.ar1 import AR1

    if text is None:
        return None
    columns, has_rho, rho = text.partition("=")
    order, _, groups = columns.partition(",")
    return AR1(order, groups or None, read_number(rho, "--correlation") if has_rho else None)


def _parameter(name: str, text: str, default: Any) -> Any:
    if isinstance(default, str):
        return text
    return None if text.lower() in ("estimate", "none") else read_numbers(text, f"--parameter {name}")


def _neighbours(text: str | None) -> Any:
    if not text or "=" not in text:
        return text
    columns, _, rest = text.rpartition("=")
    distance, *groups = rest.split(",")
    return columns.split(","), read_number(distance, "--neighbours"), *groups


def _read_objects(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"--objects needs a JSON file, but {str(path)!r} cannot be read as one: {error}") from None


def _knot(text: str) -> float:
    """A number, or an ISO date in days."""
    from lissom.data.times import in_days, parse_time

    with suppress(ValueError):
        return float(text)
    if (moment := parse_time(text.strip())) is None:
        raise InputError(f"--knots needs numbers, or dates such as 2024-01-31, but got {text!r}.")
    return in_days(moment)
