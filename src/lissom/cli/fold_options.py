"""The options of cross-validation, and their translation into the library's arguments."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from typer import Option

from lissom.errors import InputError

_folds = partial(Option, rich_help_panel="Cross-validation")


@dataclass(frozen=True)
class FoldOptions:
    folds: Annotated[
        str | None,
        _folds(
            metavar="HOW",
            help="A number (10 by default), loo, random, stratified, blocked, forward, spatial, or a column of labels.",
        ),
    ] = None
    n_folds: Annotated[int | None, _folds(metavar="N", help="How many folds of such a kind.")] = None
    groups: Annotated[str | None, _folds(metavar="COLUMN", help="Keep each group in one fold.")] = None
    order: Annotated[str | None, _folds(metavar="COLUMN", help="What blocked and forward folds follow.")] = None
    coordinates: Annotated[str | None, _folds(metavar="A,B", help="The columns that spatial folds follow.")] = None
    gap: Annotated[
        str | None,
        _folds(metavar="SIZE", help="Left out between training and test rows: a number of times, 7d, or a distance."),
    ] = None
    repeats: Annotated[int, _folds(metavar="N", help="How many times to draw the folds.")] = 1
    refit: Annotated[
        str, _folds(metavar="WHAT", help="What each fold learns anew: all, smoothing or coefficients.")
    ] = "all"
    metric: Annotated[
        str | None,
        _folds(
            metavar="NAME",
            help="deviance, log_score, mse, mae, brier, crps, pinball, auc, gini or concordance. The default suits the "
            "family.",
        ),
    ] = None
    seed: Annotated[int, _folds(metavar="N", min=0, help="The seed of everything random.")] = 0

    @property
    def any_given(self) -> bool:
        return replace(self, seed=0) != FoldOptions()

    @property
    def arguments(self) -> dict[str, Any]:
        arguments = {name: value for name, value in vars(self).items() if value is not None}
        if self.coordinates is not None:
            arguments["coordinates"] = [name.strip() for name in self.coordinates.split(",")]
        if self.gap is not None:
            with suppress(ValueError):
                arguments["gap"] = (float if self.folds == "spatial" else int)(self.gap)
        if self.folds is not None and (self.folds == "loo" or self.folds.removeprefix("-").isdecimal()):
            if self.n_folds is not None:
                raise InputError(f"--folds {self.folds} already sets the number of folds; leave out --n-folds.")
            count = arguments.pop("folds")
            arguments["n_folds"] = count if count == "loo" else int(count[:100])
        return arguments
