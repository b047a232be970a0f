"""Penalised least squares on the user's own matrices.

`solving` picks a method: `one_penalty` diagonalises, `several_penalties` hands the problem to the engine, and
`sparse_penalties` factorises. Each gives the totals that `criteria` scores.
"""
