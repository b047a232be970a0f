"""Moments under a polynomial kernel, from power sums that slide along the line.

Each site enters and leaves the window once, and the sums start afresh with each block, so the cost does not depend
on the window's width. z is a site's position about the block's centre, and u is its position about the target.
"""

import numpy as np

from lissom.arrays import Floats
from lissom.compiled import kernel, subroutine
from lissom.local.kernels import Kernel
from lissom.local.line.power_sums import GROUP, TILE, ZEROS, BlockPlan, Moments, add_powers, move_sums
from lissom.local.sites import Sites

# A sweep's saved state holds its two sets of sums, and then these.
_REMOVED, _REMOVED_SQUARES, _LOW, _HIGH, _CENTRE = range(2 * GROUP, 2 * GROUP + 5)
_POWERS = 5 * GROUP
_ABOVE_ZERO = 5e-324


class RunningSums:
    """The moments at sorted targets, a chunk at a time, without the sites within `gap` of each."""

    def __init__(
        self, sites: Sites, targets: Floats, shape: Kernel, degree: int, gap: float | None, *, varying: bool
    ) -> None:
        self._sites, self._shape, self._degree, self._gap, self._varying = sites, shape, degree, gap, varying
        highest = shape.pieces.shape[1] - 1 + 2 * degree
        # Moving a sum to its target magnifies rounding by up to (1 + 2 radius)^highest.
        radius = 0.125 if highest > 13 else 0.25 if highest > 8 or varying else 0.5 if highest > 4 else 1.5
        self._plan = BlockPlan(targets, radius)
        self._states = np.zeros((len(shape.pieces), highest // GROUP + 1, _CENTRE + 1))
        self._states[:, :, _CENTRE] = np.nan
        self._gap_states = self._states if gap is None else self._states.copy()
        self._work = np.empty((2, _POWERS, TILE)), np.empty((5, TILE))

    def take(self, bandwidths: Floats) -> Moments:
        grain = self._sites.grain
        if self._varying:
            reaches = self._shape.reach(bandwidths, grain)
        else:
            reaches = np.empty(len(bandwidths))
            reaches.fill(self._shape.reach(bandwidths.item(0), grain))
        targets, blocks = self._plan.take(bandwidths)
        whole = self._within((targets, reaches, blocks[0], blocks[1]), bandwidths, self._states)
        if self._gap is None:
            return whole
        gaps = (targets, np.minimum(reaches, self._gap), blocks[0], blocks[1])
        left_out = self._within(gaps, bandwidths, self._gap_states)
        return Moments(whole.sums - left_out.sums, whole.gross + left_out.gross)

    def _within(self, windows: tuple[Floats, Floats, Floats, Floats], bandwidths: Floats, states: Floats) -> Moments:
        sites = (self._sites.points[:, 0], self._sites.weight, self._sites.response)
        moments = Moments.zeros(self._degree, len(bandwidths))
        _moments(sites, windows, bandwidths, self._varying, self._shape.pieces, (states, *self._work), *moments)
        return moments


@kernel
def _moments(
    sites: tuple[Floats, Floats, Floats],
    windows: tuple[Floats, Floats, Floats, Floats],
    bandwidths: Floats,
    varying: bool,
    pieces: Floats,
    work: tuple[Floats, Floats, Floats],
    moments: Floats,
    gross: Floats,
) -> None:
    targets, _, centres, scales = windows
    states, sums, scratch = work
    shifts, ratios, powers = scratch[2], scratch[3], scratch[4]
    removed = scratch  # its first two rows: the weight that has left the window, and the same times z^2
    degree = len(gross) - 1
    for tile in range((len(targets) + TILE - 1) // TILE):
        start = max(tile * TILE, 0)  # known not to be negative, so the loops below need no index checks
        count = min(TILE, len(targets) - start)
        for j in range(count):
            shifts[j] = (centres[start + j] - targets[start + j]) / scales[start + j]
        for piece in range(len(pieces)):
            side = 2 * piece - 1 if len(pieces) == 2 else 0
            for group in range(states.shape[1] - 1, -1, -1):  # the last sweep, of power 0, leaves the removed weight
                _sweep(sites, windows, start, count, side, group, states[piece, group], sums, removed)
            for channel in range(2):
                highest = (2 - channel) * degree
                plain = sums[channel]
                move_sums(plain, highest + pieces.shape[1] - 1, shifts, count)
                if varying:
                    for j in range(count):
                        ratios[j] = scales[start + j] / bandwidths[start + j]
                        powers[j] = 1.0
                    for k in range(1, highest + pieces.shape[1]):
                        for j in range(count):
                            powers[j] *= ratios[j]
                            plain[k, j] *= powers[j]
                for power in range(pieces.shape[1]):
                    coefficient = pieces[piece, power]
                    for k in range(highest + 1 if coefficient else 0):
                        for j in range(count):
                            moments[channel, k, start + j] += coefficient * plain[k + power, j]
            for j in range(count):
                powers[j] = sums[0, 0, j] + removed[0, j]
            for k in range(degree + 1):
                for j in range(count):
                    gross[k, start + j] += sums[0, 2 * k, j] + powers[j] + removed[min(k, 1), j]
                    powers[j] *= 4 * shifts[j] * shifts[j]


@subroutine
def _sweep(
    sites: tuple[Floats, Floats, Floats],
    windows: tuple[Floats, Floats, Floats, Floats],
    start: int,
    count: int,
    side: int,
    group: int,
    state: Floats,
    sums: Floats,
    removed: Floats,
) -> None:
    """Slide one group of powers over a tile. `side` takes the window's left half (-1), right half (1) or all (0)."""
    x, weight, response = sites
    targets, reaches, centres, scales = windows
    weights = (state[0], state[1], state[2], state[3], state[4])
    responses = (state[5], state[6], state[7], state[8], state[9])
    centre, gone, gone_squares = state[_CENTRE], state[_REMOVED], state[_REMOVED_SQUARES]
    # Unsigned indices spare Numba's test for negative ones.
    one, size = np.uint64(1), np.uint64(len(x))
    low, high, start = np.uint64(state[_LOW]), np.uint64(state[_HIGH]), max(start, 0)
    # Flat views make every store's address a constant offset.
    out, removed_out = sums.reshape(-1)[GROUP * group * TILE :], removed.reshape(-1)
    inverse = 1 / scales[start]
    for j in range(count):
        target, reach = targets[start + j], reaches[start + j]
        left = _ABOVE_ZERO if side > 0 else -reach
        right = 0.0 if side < 0 else reach
        if centres[start + j] != centre:
            centre, inverse = centres[start + j], 1 / scales[start + j]
            while low < size and x[low] - target < left:
                low += one
            high, weights, responses, gone, gone_squares = low, ZEROS, ZEROS, 0.0, 0.0
        while high < size and x[high] - target <= right:
            z = (x[high] - centre) * inverse
            amount, weighted = _raise_group(weight[high], response[high], z, group)
            weights, responses = add_powers(weights, amount, z), add_powers(responses, weighted, z)
            high += one
        while low < high and x[low] - target < left:
            z = (x[low] - centre) * inverse
            amount, weighted = _raise_group(weight[low], response[low], z, group)
            weights, responses = add_powers(weights, -amount, z), add_powers(responses, -weighted, z)
            gone, gone_squares = gone + amount, gone_squares + amount * (z * z)
            low += one
        for k in range(GROUP):
            out[np.uint64(k * TILE + j)], out[np.uint64((_POWERS + k) * TILE + j)] = weights[k], responses[k]
        removed_out[j], removed_out[TILE + j] = gone, gone_squares
    for k in range(GROUP):
        state[k], state[GROUP + k] = weights[k], responses[k]
    state[_REMOVED], state[_REMOVED_SQUARES] = gone, gone_squares
    state[_LOW], state[_HIGH], state[_CENTRE] = low, high, centre


@subroutine
def _raise_group(weight: float, response: float, z: float, group: int) -> tuple[float, float]:
    """Both amounts times z^(5 group), for up to five groups."""
    if group == 0:
        return weight, response
    fifth = (z * z) * (z * z) * z
    factor = fifth if group % 2 else fifth * fifth
    if group > 2:
        factor *= fifth * fifth
    return weight * factor, response * factor
