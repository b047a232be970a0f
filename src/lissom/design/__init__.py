"""The learned map from a table's columns to a model matrix and its penalties.

Specification -> Observations (usable rows) -> DataSummary (mergeable) -> Layout (raw columns) -> Design (coefficients).
"""

from lissom.design.assembly import build_design
from lissom.design.design import Design, Term
from lissom.design.layout import Layout, lay_out
from lissom.design.observations import Observations, observe, observe_covariates
from lissom.design.smooth import Smooth
from lissom.design.specification import Specification
from lissom.design.summary import DataSummary, summarise

__all__ = [
    "DataSummary",
    "Design",
    "Layout",
    "Observations",
    "Smooth",
    "Specification",
    "Term",
    "build_design",
    "lay_out",
    "observe",
    "observe_covariates",
    "summarise",
]
