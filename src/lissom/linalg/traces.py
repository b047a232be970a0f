"""tr(X S_j Y S_k) for two Split matrices, which is the curvature of a criterion in the smoothing parameters.

Each of X and Y is L R' + U, for its two factors and its tail. Products with a factor are exact. That of the two tails
needs entries outside their pattern, unless they are block-diagonal, so it is probed.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from lissom.arrays import Floats, Integers
from lissom.linalg.patches import Diagonal, Patch, Repeated, as_run, padded

if TYPE_CHECKING:
    from lissom.linalg.split import Split


def pair_traces(x: "Split", y: "Split", diagonals: Floats, patches: Sequence[Patch]) -> Floats:
    supports = map(np.flatnonzero, diagonals)
    parts = [Patch(j, rows, Diagonal(diagonals[j, rows])) for j, rows in enumerate(supports) if len(rows)]
    if not (parts := [*parts, *patches]):
        return np.zeros((len(diagonals), len(diagonals)))
    is_square = y is x and x.left is x.right
    of_y = [part.times(y.left) for part in parts]
    of_x = of_y if is_square else [part.times(x.left) for part in parts]
    traces = np.inner(
        [(part.rows_of(x.right).T @ product).ravel() for part, product in zip(parts, of_y, strict=True)],
        [(product.T @ part.rows_of(y.right)).ravel() for part, product in zip(parts, of_x, strict=True)],
    )
    if wide := [a for a, part in enumerate(parts) if (x.positions[part.support] >= 0).any()]:
        in_tail = [parts[a] for a in wide]
        mixed = _tail_by_factors(x, y, in_tail, [of_y[a] for a in wide])
        mixed += (mixed if is_square else _tail_by_factors(y, x, in_tail, [of_x[a] for a in wide])).T
        is_at_hand = x.tail.elimination.is_block_diagonal and all(isinstance(p.matrix, Diagonal) for p in in_tail)
        traces[np.ix_(wide, wide)] += mixed + (_tails_on_pattern if is_at_hand else _tails_by_probes)(x, y, in_tail)
    owners = np.eye(len(diagonals))[[part.j for part in parts]]
    return owners.T @ (traces + traces.T) @ owners / 2


def _tail_by_factors(x: "Split", y: "Split", parts: list[Patch], products: list[Floats]) -> Floats:
    """tr(U S_j L R' S_k), for the tail of X and the factors of Y. `products` are S_j L."""
    rights = products if y.left is y.right else [part.times(y.right) for part in parts]
    solved = (_tail_times(x, part.support, product) for part, product in zip(parts, products, strict=True))
    return np.array([_inner_products(parts, rights, each) for each in solved])


def _tails_on_pattern(x: "Split", y: "Split", parts: list[Patch]) -> Floats:
    diagonals = np.array([padded(part.matrix.values, part.support, len(x.left))[x.run] for part in parts])
    (rows, columns), entries = x.tail.elimination.coordinates, x.tail.on_pattern()
    products = entries * (entries if y is x else y.tail.entries(rows, columns))
    return (diagonals.take(rows, axis=1) * products) @ diagonals.take(columns, axis=1).T


def _tails_by_probes(x: "Split", y: "Split", parts: list[Patch]) -> Floats:
    """A repeated block can be nearly singular, and would then magnify the probes' error.

    So there the tails' own diagonal blocks are taken exactly, and the rest is probed in coordinates that they set.
    """
    traces, probes = np.zeros((len(parts), len(parts))), padded(x.tail.elimination.probes, x.places, len(x.left))
    for _, together in groupby(range(len(parts)), lambda k: parts[k].support.tobytes()):
        ks = list(together)
        first, x_blocks, y_blocks = parts[ks[0]], None, None
        left = right = first.rows_of(probes)
        if isinstance(first.matrix, Repeated):
            slopes = np.array([parts[k].matrix.matrix for k in ks])
            x_blocks = x.remainder(own := first.support.reshape(-1, slopes.shape[1]))
            y_blocks = x_blocks if y is x else y.remainder(own)
            moments = np.tensordot(x_blocks, y_blocks, (0, 0))
            traces[np.ix_(ks, ks)] = np.einsum("abcd,jbc,kda->jk", moments, slopes, slopes, optimize=True)
            left, right = Repeated(np.linalg.inv(x_blocks)) @ left, Repeated(x_blocks) @ right
        left = _tail_times(x, first.support, left, less=x_blocks)
        pulled = [part.times(left) for part in parts]
        for k in ks:
            product = _tail_times(y, first.support, parts[k].matrix @ right, less=y_blocks)
            traces[:, k] += _inner_products(parts, pulled, product)
    return traces


def _tail_times(matrix: "Split", support: Integers, values: Floats, less: Floats | None = None) -> Floats:
    """The tail, less some diagonal blocks on the support, times columns that have `values` there and are else zero."""
    product = np.zeros((len(matrix.left), values.shape[1]))
    product[matrix.run] = matrix.tail @ padded(values, support, len(product))[matrix.run]
    if less is not None:
        product[as_run(support)] -= Repeated(less) @ values
    return product


def _inner_products(parts: list[Patch], on_supports: list[Floats], whole: Floats) -> Floats:
    return np.array([np.vdot(own, part.rows_of(whole)) for part, own in zip(parts, on_supports, strict=True)])
