"""Two or three covariates.

`equations` solves moments that are matrix products over `tiles`, or sums along the edges of `wide_windows`.
"""
