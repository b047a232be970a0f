"""Cross-validation of additive models, on the fitting engine itself.

Candidates and a FoldRule give a Study: the usable rows and the Plan of folds. A way of refitting turns each fold into
a fit, whose Forecast of the held-out rows a Metric scores.
"""

from lissom.crossval.compare import compare, drop_each_term, plot_comparison
from lissom.crossval.conformal import Conformal, conformal
from lissom.crossval.result import CVResult
from lissom.crossval.validate import cross_validate

__all__ = ["CVResult", "Conformal", "compare", "conformal", "cross_validate", "drop_each_term", "plot_comparison"]
