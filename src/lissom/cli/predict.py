"""`lissom predict`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lissom.cli.destinations import check_destinations
from lissom.cli.options import DataFile, Level, ShowProgress, output
from lissom.errors import InputError, unknown_name
from lissom.progress import Progress

if TYPE_CHECKING:
    from lissom.data import Columns
    from lissom.models.gam import GAM
    from lissom.models.local_polynomial import LocalPolynomial

EXAMPLES = [
    "lissom predict air.lissom new.csv --interval prediction --keep Day",
    "lissom predict air.lissom 'days/*.parquet' --output ozone.parquet",
]
_FORMATS = {"csv": "csv", "txt": "csv", "tsv": "tsv", "tab": "tsv", "parquet": "parquet", "pq": "parquet"}

Estimator = Callable[["Columns"], dict[str, Any]]


@dataclass(frozen=True)
class Request:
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


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from --save, or from the library's save.")],
    file: DataFile,
    request: Request,
    destination: Annotated[
        Path | None, output("--output", "-o", metavar="FILE", help="Write here, and not to standard output.")
    ] = None,
    table_format: Annotated[
        str | None, output("--format", metavar="NAME", help="csv, tsv or parquet. By default the output's suffix.")
    ] = None,
    keep: Annotated[
        list[str] | None, output(metavar="COLUMN", help="Copy this input column too, such as an id. Repeatable.")
    ] = None,
    progress: ShowProgress = None,
) -> None:
    """Predict at each row of a file of any size. The output has the model's columns, and then fit."""
    destination = None if destination == Path("-") else destination
    chosen_format = _choose_format(table_format, destination)
    check_destinations([model, file], files=[destination])
    from lissom.cli.export import Export
    from lissom.data import open_source, read_batches, read_columns
    from lissom.models.gam import GAM
    from lissom.models.loading import load

    loaded, source = load(model), open_source(file)
    needed, estimate = (
        _additive_estimator(loaded, request) if isinstance(loaded, GAM) else _local_estimator(loaded, request)
    )
    wanted = [*(keep or ()), *needed]
    names = [name for name in source.names if name in wanted] + wanted  # in the file's order; repeats are dropped
    # A simultaneous band holds for all the rows together, so it needs them at once.
    batches = [read_columns(source, names)] if request.interval == "simultaneous" else read_batches(source, names)
    export = Export(chosen_format)
    with Progress("Predicting: rows", source.n_rows, progress) as bar:
        for batch in batches:
            _check_exact(batch, keep or ())
            export.append(batch, estimate(batch))
            bar.advance(batch.n_rows)
    export.write(destination)


def _additive_estimator(model: "GAM", request: Request) -> tuple[Sequence[str], Estimator]:
    """The columns that the model reads, and its estimates from them."""
    from lissom.fitting import Selection

    if request.derivative:
        raise InputError("--derivative applies only to a model from lissom smooth; leave it out.")
    shared: dict[str, Any] = {"scale": request.scale, "exclude": request.exclude or ()}
    extras = request.terms or request.parameters

    def estimate(batch: "Columns") -> dict[str, Any]:
        if request.interval is None:
            table = {"fit": model.predict(batch, **shared)}
        else:
            coverage: dict[str, Any] = {"kind": request.interval, "level": request.level, "seed": request.seed}
            table = model.interval(batch, weights=request.weights, **coverage, **shared)
        if request.parameters:
            table |= model.predict_parameters(batch)
        if request.terms:
            table |= {f"term_{label}": values for label, values in model.predict_terms(batch).items()}
        return table

    columns = Selection.excluding(model._fit, () if extras else shared["exclude"]).columns
    return [*columns, *filter(None, [request.weights])], estimate


def _local_estimator(model: "LocalPolynomial", request: Request) -> tuple[Sequence[str], Estimator]:
    from lissom.data import open_source, read_columns

    if request.interval not in (None, "confidence"):
        raise InputError(f"--interval is {request.interval!r}, but a local polynomial has only confidence intervals.")
    if request.exclude or request.terms or request.parameters or request.scale != "response":
        raise InputError("--exclude, --terms, --parameters and --scale apply only to a model from lissom fit.")
    names, orders = model.state.sample.x_names, request.derivative or [0]
    derivative = orders[0] if len(orders) == 1 else tuple(orders)

    def estimate(batch: "Columns") -> dict[str, Any]:
        x = open_source(read_columns(batch, names))
        if request.interval is None:
            return {"fit": model.predict(x, derivative)}
        table = model.interval(x, request.level, derivative=derivative)
        return {name: table[name] for name in ("fit", "se", "lower", "upper")}

    return names, estimate


def _choose_format(name: str | None, destination: Path | None) -> str:
    if name is not None and name.lower() not in _FORMATS:
        raise InputError(unknown_name("format", name, dict.fromkeys(_FORMATS.values())))
    if chosen := _FORMATS.get((name or (destination.suffix[1:] if destination else "") or "csv").lower()):
        if chosen == "parquet" and destination is None and sys.stdout.isatty():
            raise InputError("Parquet is not for a terminal. Give --output, or redirect it to a file.")
        return chosen
    raise InputError(f"Cannot tell the format of {destination}. End its name with .csv, .tsv or .parquet.")


def _check_exact(batch: "Columns", names: Sequence[str]) -> None:
    """A long id that was read as a number has lost digits, and would label the wrong row."""
    from lissom.data import Factor

    for name, values in batch.values.items():
        if name in names and not isinstance(values, Factor) and ((abs(values) >= 2**53) & (abs(values) < 1e40)).any():
            raise InputError(
                f"--keep {name}: numbers of 16 digits or more cannot be copied exactly. Store them as text."
            )
