"""One covariate.

Least squares takes O(1) for each target: `equations` solves the moments that come from `running_sums`, or for the
Gaussian kernel from `gauss_transform`. For direct fits, `proxies` condense the `windows` to O(log n) points.
"""
