"""From a specification and rows to an immutable fit, and from that to linear predictors."""

from lissom.fitting.dependence.neighbours import open_neighbours
from lissom.fitting.fit import Fit
from lissom.fitting.options import Options
from lissom.fitting.prediction import Selection, evaluate, link_moments
from lissom.fitting.procedure import choose_correlation, choose_smoothing, criterion_for, fit_rows
from lissom.fitting.rows import Inputs, open_rows
from lissom.fitting.setup import Setup, set_up

__all__ = [
    "Fit",
    "Inputs",
    "Options",
    "Selection",
    "Setup",
    "choose_correlation",
    "choose_smoothing",
    "criterion_for",
    "evaluate",
    "fit_rows",
    "link_moments",
    "open_neighbours",
    "open_rows",
    "set_up",
]
