"""What a fit says: intervals, tests, effects and diagnostics."""

from lissom.inference.effects import effect_table, term_contribution
from lissom.inference.residuals import fitted_predictors, row_residuals
from lissom.inference.sampling import sample_rows
from lissom.inference.statistics import Statistics

__all__ = ["Statistics", "effect_table", "fitted_predictors", "row_residuals", "sample_rows", "term_contribution"]
