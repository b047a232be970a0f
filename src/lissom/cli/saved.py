"""What can be asked of a saved model: `lissom show`, `explain`, `rating` and `sql`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lissom.cli import terminal
from lissom.cli.destinations import check_destinations, choose_format, write_figure
from lissom.cli.options import (
    DataFile,
    Json,
    Keep,
    Level,
    ModelFile,
    NaValues,
    Output,
    Plot,
    ShowProgress,
    TableFormat,
    read_assignments,
    read_number,
)
from lissom.errors import InputError
from lissom.paths import replacing

if TYPE_CHECKING:
    from lissom.models.gam import GAM

SHOW_EXAMPLES = ["lissom show claims.lissom --exponentiate --plot effects.pdf"]
EXPLAIN_EXAMPLES = ["lissom explain claims.lissom quotes.csv --keep policy --output reasons.csv"]
RATING_EXAMPLES = ["lissom rating claims.lissom claims.parquet --bands age=25,35,50,70 --output tariff.csv"]
SQL_EXAMPLES = ["lissom sql claims.lissom sales.policies --keep policy --output score.sql"]


def show(
    model: ModelFile,
    exponentiate: Annotated[bool, Option("--exponentiate", help="Give odds, rate or hazard ratios.")] = False,
    as_json: Json = False,
    plot: Plot = None,
    level: Level = 0.95,
) -> None:
    """Summarise a saved additive model, with a test and the importance of each term."""
    check_destinations([model], files=[], images=[plot])
    from lissom.cli.sections import term_table
    from lissom.display import Section
    from lissom.inference.reports import records

    fitted = _load(model)
    summary, terms = fitted.summary(exponentiate, level=level), term_table(fitted)
    if plot:
        write_figure(plot, lambda: fitted.plot(level=level))
    if as_json:
        terminal.show_json(summary.to_dict() | {"terms": records(terms), "columns": fitted.input_columns()})
        return
    terminal.show(summary)
    if len(terms["term"]):
        terminal.show(f"\n{Section('Whole terms', table=terms).text()}")


def explain(
    model: ModelFile,
    file: DataFile,
    destination: Output = None,
    table_format: TableFormat = None,
    keep: Keep = None,
    na: NaValues = None,
    progress: ShowProgress = None,
) -> None:
    """Give the reasons for each row's prediction: a baseline, and how far each term moves the linear predictor."""
    from lissom.cli.predict import write_estimates

    def estimator(source: Any) -> tuple[list[str], Any]:
        fitted = _load(model)
        return fitted.input_columns(), lambda batch: {
            name if name.startswith("baseline") else f"term_{name}": values
            for name, values in fitted.explain(batch).items()
        }

    write_estimates(model, file, estimator, destination, table_format, keep, na=na, progress=progress)


def rating(
    model: ModelFile,
    file: Annotated[str, Argument(metavar="FILE", help="The rows that give the weights, such as those fitted.")],
    bands: Annotated[
        list[str] | None, Option(metavar="COLUMN=A,B", help="The values between a column's bands. Repeatable.")
    ] = None,
    na: NaValues = None,
    level: Level = 0.95,
    destination: Output = None,
    table_format: TableFormat = None,
) -> None:
    """Write a multiplicative model's base rate, and the relativity of each level and band of its terms."""
    destination, chosen_format = choose_format(table_format, destination)
    check_destinations([model, file], files=[destination])
    from lissom.cli.export import export
    from lissom.data import Columns, column_names, read_columns
    from lissom.data.files import FileSource

    given = read_assignments(bands, "--bands", "age=25,50")
    cuts = {name: [read_number(text, "--bands") for text in values.split(",")] for name, values in given.items()}
    table = _load(model).rating_table(cuts, data=(source := FileSource(file, na or ())), level=level, base=True)
    export([(Columns({}, 0), read_columns(table, column_names(table)).values)], source, [], destination, chosen_format)


def sql(
    model: ModelFile,
    table: Annotated[str, Argument(metavar="TABLE", help="The table to predict at, such as sales.policies.")],
    keep: Keep = None,
    scale: Annotated[str, Option(metavar="NAME", help="response, or link for the linear predictor.")] = "response",
    exclude: Annotated[
        list[str] | None, Option(metavar="TERM", help="Leave out a term, or offset. Repeatable.")
    ] = None,
    destination: Output = None,
) -> None:
    """Write a saved model as a SELECT that gives a prediction for each row of a table."""
    destination = None if destination == Path("-") else destination
    check_destinations([model], files=[destination])
    query = _load(model).to_sql(table, keep=keep or (), scale=scale, exclude=exclude or ())
    if destination is None:
        terminal.write_exactly(f"{query}\n")
        return
    with replacing(destination) as scratch:
        scratch.write_bytes(f"{query}\n".encode())


def _load(path: Path) -> "GAM":
    from lissom.loading import load
    from lissom.models.gam import GAM

    if not isinstance(model := load(path), GAM):
        raise InputError(f"{path} holds {model!r}. This command needs an additive model, as lissom fit saves.")
    return model
