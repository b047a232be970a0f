"""Fits from the points of each window, in any dimension: for a likelihood, and where rounding could spoil moments."""
