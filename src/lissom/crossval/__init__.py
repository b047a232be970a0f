"""Cross-validation of additive models, on the fitting engine itself.

Candidates and a FoldRule give a Study: the usable rows and the Plan of folds. A way of refitting turns each fold into
a FoldFit, whose predictions at the held-out rows a Metric scores.
"""

from lissom.crossval.comparison import compare, plot_comparison
from lissom.crossval.intervals import Conformal, conformal
from lissom.crossval.result import CVResult
from lissom.crossval.validation import cross_validate

__all__ = ["CVResult", "Conformal", "compare", "conformal", "cross_validate", "plot_comparison"]
