"""Local polynomial regression on plain arrays.

`smoother` holds the rows and `search` chooses their window. Underneath, rows with equal x are merged into `sites`,
which lie on a `line` or in `space`. On a line, fits come from moments in O(1) per target (`running_sums`,
`gauss_transform`, `normal_equations`). In space, wide windows are summed along their edge (`wide_windows`,
`ball_sums`). Elsewhere, and wherever rounding could spoil those, fits come from the window's own points
(`pivoted_fit`, `proxies`).
"""
