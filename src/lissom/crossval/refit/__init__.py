"""The three ways in which a fold learns from its training rows: all, smoothing and coefficients."""
