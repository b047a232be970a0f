"""Penalised least squares on the user's own matrices.

The criteria and the searches are the engine's. Here are the fits that they judge: `one_penalty` diagonalises,
`several_penalties` poses the engine's own kind of problem, `sparse_penalties` factorises, and `solving` picks one.
"""
