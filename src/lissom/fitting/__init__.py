"""From a specification and rows to an immutable fit, and from that to linear predictors."""

from lissom.fitting.fit import Fit
from lissom.fitting.options import Options
from lissom.fitting.prediction import Selection, evaluate, link_moments
from lissom.fitting.procedure import Setup, criterion_for, finish, fit_rows, open_rows, set_up

__all__ = [
    "Fit",
    "Options",
    "Selection",
    "Setup",
    "criterion_for",
    "finish",
    "evaluate",
    "fit_rows",
    "link_moments",
    "open_rows",
    "set_up",
]
