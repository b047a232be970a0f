"""Local polynomial regression on plain arrays.

`smoother` holds the rows and `search` chooses their window. Underneath, rows with equal x are merged into `sites`,
which lie on a `line` or in `space`. On a line, fits come from moments in O(1) per target (`running_sums`,
`gauss_transform`, `normal_equations`). Wherever rounding could spoil those, and in space, they come from the
window's own points (`pivoted_fit`, `proxies`).
"""
