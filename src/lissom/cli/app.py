"""The subcommands, and how a run ends."""

import atexit
import gc
import os
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated

import typer

import lissom
from lissom.cli import cv, fit, predict, saved, smooth, terminal
from lissom.cli.groups import with_groups
from lissom.errors import LissomError, LissomWarning

BAD_INPUT, INTERRUPTED = 2, 130
_OBJECTS_BETWEEN_COLLECTIONS = 500_000  # imports make under half as many, and passes over the rows leave no cycles
_COMMANDS: dict[Callable[..., None], list[str]] = {
    fit.fit: fit.EXAMPLES,
    cv.cv: cv.EXAMPLES,
    smooth.smooth: smooth.EXAMPLES,
    predict.predict: predict.EXAMPLES,
    saved.show: saved.SHOW_EXAMPLES,
    saved.explain: saved.EXPLAIN_EXAMPLES,
    saved.rating: saved.RATING_EXAMPLES,
    saved.sql: saved.SQL_EXAMPLES,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. Typer ends quietly on Ctrl-C and on a closed pipe."""
    # Imports leave many objects and little garbage. Searching them, now and at exit, would take a third of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Fits use lissom's own threads. OpenBLAS's would only spin beside the imports, and slow them by a tenth.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with warnings.catch_warnings():
        warnings.simplefilter("always", LissomWarning)
        tell_once = cache(terminal.tell)  # folds and batches repeat their warnings
        warnings.showwarning = lambda message, *_, **__: tell_once(f"Warning: {' '.join(str(message).split())}")
        try:
            _application()(arguments, prog_name="lissom", windows_expand_args=False)  # ~ and * are formula syntax
        except SystemExit as ending:
            return int(ending.code or 0)
        except (LissomError, OSError) as error:
            terminal.tell(f"Error: {error}")
            terminal.drop_unwritable_output()
            return BAD_INPUT
        except SystemError as error:  # how Numba passes on a Ctrl-C
            if isinstance(error.__cause__, KeyboardInterrupt):
                return INTERRUPTED
            raise
    return 0


def _application() -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    application.callback()(_lissom)
    for command, examples in _COMMANDS.items():
        application.command(epilog="\n\n".join(["Examples:", *examples]))(with_groups(command))
    return application


def _show_version(asked: bool) -> None:
    if asked:
        terminal.show(f"lissom {lissom.__version__}")
        raise typer.Exit


def _lissom(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Smoothing regression on CSV, TSV and Parquet files. Start with: lissom fit data.csv "y ~ s(x)"."""
