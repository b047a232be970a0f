"""Local polynomial regression on plain arrays.

`sample` and `arguments` read what the user gives, and `choice` turns it into a window, through `search` or `plug_in`.
A `smoother` fits the `rows` in that window. `deletion`, `robust`, `bands` and `bridges` build on it,
and `results` holds a fit with all that is computed from it.

Underneath, rows with equal x are merged into `sites`, which lie on a `line` or in `space`. Both fit least squares from
moments where that is safe, and otherwise hand their windows to the `direct` fits.
"""
