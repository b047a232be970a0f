"""Penalised least squares on the user's own matrices."""
