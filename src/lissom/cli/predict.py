"""`lissom predict`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from lissom.cli.destinations import check_destinations
from lissom.cli.options import DataFile, NaValues, ShowProgress, output
from lissom.cli.predict_options import PredictOptions
from lissom.errors import InputError, unknown_name
from lissom.progress import Progress

EXAMPLES = [
    "lissom predict air.lissom new.csv --interval prediction --keep Day",
    "lissom predict air.lissom 'days/*.parquet' --output ozone.parquet",
]
_FORMATS = {"csv": "csv", "txt": "csv", "tsv": "tsv", "tab": "tsv", "parquet": "parquet", "pq": "parquet"}


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from --save, or from the library's save.")],
    file: DataFile,
    options: PredictOptions,
    destination: Annotated[
        Path | None, output("--output", "-o", metavar="FILE", help="Write here, and not to standard output.")
    ] = None,
    table_format: Annotated[
        str | None, output("--format", metavar="NAME", help="csv, tsv or parquet. By default the output's suffix.")
    ] = None,
    keep: Annotated[
        list[str] | None, output(metavar="COLUMN", help="Copy this column as it is, such as an id. Repeatable.")
    ] = None,
    na: NaValues = None,
    progress: ShowProgress = None,
) -> None:
    """Predict at each row of a file of any size. The output has the model's columns, and then fit."""
    destination = None if destination == Path("-") else destination
    chosen_format = _choose_format(table_format, destination)
    check_destinations([model, file], files=[destination])
    from lissom.cli.estimators import estimator_for
    from lissom.cli.export import Export
    from lissom.data import read_batches, read_columns
    from lissom.data.files import FileSource
    from lissom.loading import load

    fitted, source = load(model), FileSource(file, na or ())
    names, estimate = estimator_for(fitted, options, source)
    export = Export(chosen_format, source, keep or [])
    # A simultaneous band holds for all the rows together, so it needs them at once.
    batches = [read_columns(source, names)] if options.interval == "simultaneous" else read_batches(source, names)
    with Progress("Predicting: rows", source.n_rows, progress) as bar:
        for batch in batches:
            export.append(batch, estimate(batch))
            bar.advance(batch.n_rows)
    export.write(destination)


def _choose_format(name: str | None, destination: Path | None) -> str:
    if name is None:
        name = destination.suffix[1:] if destination and destination.suffix else "csv"
        if name.lower() not in _FORMATS:
            raise InputError(f"Cannot tell the format of {destination}. End its name with .csv, .tsv or .parquet.")
    if (chosen := _FORMATS.get(name.lower())) is None:
        raise InputError(unknown_name("format", name, dict.fromkeys(_FORMATS.values())))
    if chosen == "parquet" and destination is None and sys.stdout.isatty():
        raise InputError("Parquet is not for a terminal. Give --output, or redirect it to a file.")
    return chosen
