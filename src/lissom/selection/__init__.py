"""From a table and a target to a formula, chosen by cross-validation."""

from lissom.selection.automatic import Auto, auto

__all__ = ["Auto", "auto"]
