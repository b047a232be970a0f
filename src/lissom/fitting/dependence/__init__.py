"""Rows that depend on each other: NCV's neighbourhoods, and correlated errors."""
