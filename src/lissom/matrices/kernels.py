"""The row loops of a RunMatrix. Row i has `values[i, a]` in the four columns from `starts[i, a]`, for each run a."""

import numba

from lissom.arrays import Floats, Integers
from lissom.compiled import kernel
from lissom.matrices.lanes import load, multiply_add, prefetch, spread, store, total


@kernel
def clear_run(starts: Integers, values: Floats, run: int, start: int, first: float) -> None:
    """Makes the run `first`, 0, 0, 0 in every row."""
    rows, runs = starts.shape
    for i in range(rows):
        starts[i, numba.uintp(run)] = start
        store(values, 4 * (i * runs + run), spread(0.0))
        values[i, numba.uintp(run), 0] = first


@kernel
def gather(values: Floats, columns: Integers, factors: Floats, out: Floats) -> None:
    """Some entries of each row, whose runs are laid end to end, times the row's factor."""
    for i in range(len(values)):
        for j in range(len(columns)):
            out[i, j] = factors[i] * values[i, numba.uintp(columns[j])]


@kernel
def look_up(
    starts: Integers, values: Floats, plan: Integers, places: Integers, entries: Floats, factors: Floats, out: Floats
) -> None:
    """Writes each of the first runs from its place in `out`, times the row's factor.

    `plan[a]` is a width and an origin. With a width over four, run a combines the rows from `origin + width * start`
    in `entries`. Any other run stands for its own first entries.
    """
    for i in range(len(starts)):
        line, factor, coming = i * out.shape[1], factors[i], min(i + 1, len(starts) - 1)
        for a in range(len(plan)):
            width, origin, place = plan[a, 0], plan[a, 1], places[a]
            if width <= 4:
                for lane in range(width):
                    out[i, numba.uintp(place + lane)] = factor * values[i, a, lane]
                continue
            ahead, first = origin + width * starts[coming, a], origin + width * starts[i, a]
            prefetch(entries, ahead + 4 * width - 1)
            v0, v1 = spread(factor * values[i, a, 0]), spread(factor * values[i, a, 1])
            v2, v3 = spread(factor * values[i, a, 2]), spread(factor * values[i, a, 3])
            for step in range(0, width, 4):
                offset = min(step, width - 4)  # the last four may overlap the others
                prefetch(entries, ahead + 4 * offset)
                prefetch(entries, ahead + 4 * offset + 8)
                at = first + offset
                value = multiply_add(v0, load(entries, at), spread(0.0))
                value = multiply_add(v1, load(entries, at + width), value)
                value = multiply_add(v2, load(entries, at + 2 * width), value)
                store(out, line + place + offset, multiply_add(v3, load(entries, at + 3 * width), value))


@kernel
def times(starts: Integers, values: Floats, vector: Floats, out: Floats) -> None:
    rows, runs = starts.shape
    for i in range(rows):
        product = spread(0.0)
        for a in range(runs):
            product = multiply_add(load(values, 4 * (i * runs + a)), load(vector, starts[i, a]), product)
        out[i] = total(product)


@kernel
def transpose_times(starts: Integers, values: Floats, vector: Floats, out: Floats) -> None:
    """Adds each run from `out[start]` on. Rows of four keep runs from overlapping in part, which stalls processors."""
    rows, runs, spacing = *starts.shape, out.shape[1]
    for i in range(rows):
        weight = spread(vector[i])
        for a in range(runs):
            at = spacing * starts[i, a]
            store(out, at, multiply_add(weight, load(values, 4 * (i * runs + a)), load(out, at)))


@kernel
def cross(
    starts: Integers,
    values: Floats,
    other_starts: Integers,
    other_values: Floats,
    first: Integers,
    own: float,
    weights: Floats,
    out: Floats,
) -> None:
    """Adds X' diag(weights) Z. Run a of X meets the runs of Z from `first[a]`, and run a of Z with weight `own`."""
    rows, runs = starts.shape
    other_runs, stride = other_starts.shape[1], out.shape[1]
    for i in range(rows):
        for a in range(runs):
            line = starts[i, a] * stride
            w = weights[i]
            v0, v1, v2, v3 = w * values[i, a, 0], w * values[i, a, 1], w * values[i, a, 2], w * values[i, a, 3]
            single = (v1 == 0) & (v2 == 0) & (v3 == 0)
            for b in range(first[a], other_runs):
                right = load(other_values, 4 * (i * other_runs + b))
                if b == a:
                    right = multiply_add(spread(own), right, spread(0.0))
                at = line + other_starts[i, numba.uintp(b)]
                store(out, at, multiply_add(spread(v0), right, load(out, at)))
                if not single:
                    store(out, at + stride, multiply_add(spread(v1), right, load(out, at + stride)))
                    store(out, at + 2 * stride, multiply_add(spread(v2), right, load(out, at + 2 * stride)))
                    store(out, at + 3 * stride, multiply_add(spread(v3), right, load(out, at + 3 * stride)))


@kernel
def quadratic(
    starts: Integers,
    values: Floats,
    other_starts: Integers,
    other_values: Floats,
    first: Integers,
    own: float,
    matrix: Floats,
    out: Floats,
) -> None:
    """The diagonal of X matrix Z', over the same pairs of runs as `cross`."""
    rows, runs = starts.shape
    other_runs, stride = other_starts.shape[1], matrix.shape[1]
    for i in range(rows):
        form = spread(0.0)
        for a in range(runs):
            line = starts[i, a] * stride
            v0, v1, v2, v3 = values[i, a, 0], values[i, a, 1], values[i, a, 2], values[i, a, 3]
            for b in range(first[a], other_runs):
                at = line + other_starts[i, numba.uintp(b)]
                left = multiply_add(spread(v0), load(matrix, at), spread(0.0))
                left = multiply_add(spread(v1), load(matrix, at + stride), left)
                left = multiply_add(spread(v2), load(matrix, at + 2 * stride), left)
                left = multiply_add(spread(v3), load(matrix, at + 3 * stride), left)
                if b == a:
                    left = multiply_add(spread(own), left, spread(0.0))
                form = multiply_add(left, load(other_values, 4 * (i * other_runs + b)), form)
        out[i] = total(form)


@kernel
def add_to_bins(starts: Integers, values: Floats, bins: Integers, weights: Floats, out: Floats) -> None:
    """Adds each row, times its weight, to its bin's row of `out`."""
    rows, runs = starts.shape
    for i in range(rows):
        line, weight = bins[i] * out.shape[1], spread(weights[i])
        for a in range(runs):
            at = line + starts[i, a]
            store(out, at, multiply_add(weight, load(values, 4 * (i * runs + a)), load(out, at)))


@kernel
def times_own_bin(starts: Integers, values: Floats, bins: Integers, table: Floats, out: Floats) -> None:
    rows, runs = starts.shape
    for i in range(rows):
        line, product = bins[i] * table.shape[1], spread(0.0)
        for a in range(runs):
            product = multiply_add(load(values, 4 * (i * runs + a)), load(table, line + starts[i, a]), product)
        out[i] = total(product)


@kernel
def row_products(
    starts: Integers,
    values: Floats,
    lanes: int,
    other_starts: Integers,
    other_values: Floats,
    other_width: int,
    out_starts: Integers,
    out_values: Floats,
    run: int,
    column: int,
) -> None:
    """Writes the row-wise Kronecker product of the first `lanes` entries of X, which are adjacent, with Z."""
    rows, other_runs = other_starts.shape
    out_runs = out_starts.shape[1]
    for i in range(rows):
        for lane in range(lanes):
            left = spread(values[i, lane >> 2, lane & 3])
            for b in range(other_runs):
                target = run + lane * other_runs + b
                out_starts[i, target] = column + (starts[i, 0] + lane) * other_width + other_starts[i, b]
                product = multiply_add(left, load(other_values, 4 * (i * other_runs + b)), spread(0.0))
                store(out_values, 4 * (i * out_runs + target), product)
