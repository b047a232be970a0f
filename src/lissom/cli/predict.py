"""`lissom predict`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lissom.cli.destinations import check_destinations, choose_format
from lissom.cli.options import DataFile, Keep, ModelFile, NaValues, Output, ShowProgress, TableFormat
from lissom.cli.predict_options import PredictOptions
from lissom.progress import Progress

if TYPE_CHECKING:
    from lissom.cli.estimators import Estimator
    from lissom.cli.export import Batch
    from lissom.data import Source

EXAMPLES = [
    "lissom predict air.lissom new.csv --interval prediction --keep Day",
    "lissom predict air.lissom 'days/*.parquet' --output ozone.parquet",
]


def predict(
    model: ModelFile,
    file: DataFile,
    options: PredictOptions,
    destination: Output = None,
    table_format: TableFormat = None,
    keep: Keep = None,
    na: NaValues = None,
    progress: ShowProgress = None,
) -> None:
    """Predict at each row of a file of any size. The output has the model's columns, and then fit."""

    def estimator(source: "Source") -> "Estimator":
        from lissom.cli.estimators import estimator_for
        from lissom.loading import load

        return estimator_for(load(model), options, source)

    # A simultaneous band holds for all the rows together, so it needs them at once.
    at_once = options.interval == "simultaneous"
    write_estimates(model, file, estimator, destination, table_format, keep, na=na, progress=progress, at_once=at_once)


def write_estimates(
    model: Path,
    file: str,
    estimator: Callable[["Source"], tuple[Sequence[str], Any]],
    destination: Path | None,
    table_format: str | None,
    keep: list[str] | None,
    *,
    na: list[str] | None,
    progress: bool | None,
    at_once: bool = False,
) -> None:
    """`estimator` gives the columns to read, and the function from a batch of them to its estimates."""
    destination, chosen_format = choose_format(table_format, destination)
    check_destinations([model, file], files=[destination])
    from lissom.cli.export import export
    from lissom.data import read_batches, read_columns
    from lissom.data.files import FileSource

    names, estimate = estimator(source := FileSource(file, na or ()))

    def batches() -> Iterator["Batch"]:
        with Progress("Predicting: rows", source.n_rows, progress) as bar:
            for batch in [read_columns(source, names)] if at_once else read_batches(source, names):
                yield batch, estimate(batch)
                bar.advance(batch.n_rows)

    export(batches(), source, keep or [], destination, chosen_format)
