"""Local polynomial regression on plain arrays.

`sample` and `arguments` read what the user gives, and `choice` turns it into a window, through `search` or `plug_in`.
A `smoother` fits the `rows` in that window. `deletion`, `robust`, `bands` and `bridges` build on it.

Underneath, rows with equal x are merged into `sites`, which lie on a `line` or in `space`. On a line, least squares
comes from moments in O(1) per target (`running_sums`, `gauss_transform`, `normal_equations`). In space, the moments
are matrix products over `tiles`, or sums along a wide window's edge (`wide_windows`, `ball_sums`), and
`space_equations` solves them. For a likelihood, and wherever rounding could spoil the moments, fits come from the
points of the `windows` (`line_windows`, `proxies`, `local_likelihood`, `pivoted_fit`).
"""
