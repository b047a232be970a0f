"""Matplotlib figures, each drawn from a table that the user can also get."""
