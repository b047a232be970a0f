"""The direct plug-in bandwidth of Ruppert, Sheather and Wand (1995) for a local line.

The best bandwidth follows from the noise variance and the mean square of m''. Each is estimated by a local fit, whose
own bandwidth comes from quartics fitted to blocks of the rows.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.polynomial import Legendre

from lissom.arrays import Floats
from lissom.local.bands import Bands
from lissom.local.kernels import KERNELS
from lissom.local.rows import Rows
from lissom.local.search import Search
from lissom.local.smoother import Setting, Smoother

FEWEST_SITES = 7

_TRIMMED = 0.01
"""The share of the rows that is left out at each end, so that a few far ones do not stretch the range."""
_RIM = 0.05
"""The share of the range at each end in which m'' is too noisy to count."""
_MOST_BLOCKS = 5
_ROWS_PER_BLOCK = 20

# The paper's constants C2 and C3 for the Gaussian kernel, before their roots are taken.
_FOR_CURVATURE = {False: 3 / (8 * math.sqrt(math.pi)), True: 15 / (16 * math.sqrt(math.pi))}
_FOR_NOISE = 4 * (0.5 + 2 * math.sqrt(2) - 4 / 3 * math.sqrt(3)) / math.sqrt(2 * math.pi)


def plug_in_bandwidth(rows: Rows, kernel: str) -> float:
    """No narrower than most windows need to hold a line, and no wider than twice the range of x."""
    bandwidth = np.fmin(_by_the_formula(rows, kernel), 2 * np.ptp(rows.points))
    return float(max(bandwidth, Search(rows, 1, kernel).usual_need))


@np.errstate(all="ignore")
def _by_the_formula(all_rows: Rows, kernel: str) -> float:
    """It is 0 for data without noise, and inf or NaN for data without curvature."""
    cut = int(_TRIMMED * len(all_rows))
    # Trimming and blocks cut through tied rows, so those keep their given order, as in R's dpill.
    inner = np.lexsort([all_rows.order, all_rows.x[:, 0]])[cut : len(all_rows) - cut]
    x, y, weight = all_rows.x[inner], all_rows.response.y[inner], all_rows.weight[inner]
    if not (width := np.ptp(x)) or not y.any():
        return math.inf
    # In these units the range is 1, and no power of the response overflows.
    rows = Rows(replace(all_rows.sample, x=(x - x[0]) / width, y=y / np.abs(y).max(), weights=weight))
    x, total = rows.x[:, 0], rows.total_weight

    noise, bending = _from_quartics(x, rows.response.y, rows.weight)
    pilot = (_FOR_CURVATURE[bool(bending > 0)] * noise / abs(bending) / total) ** (1 / 7)
    cubic = _gaussian_smoother(rows, 3, pilot)
    second = rows.spread(cubic.estimate(cubic.site_targets, (2,)).value)
    curvature = np.nansum(rows.weight * second**2 * (np.abs(x - 0.5) < 0.5 - _RIM)) / total

    noise = Bands(_gaussian_smoother(rows, 1, (_FOR_NOISE * (noise / curvature / total) ** 2) ** (1 / 9))).scale
    return float(width * KERNELS[kernel].canonical_bandwidth * (noise / curvature / total) ** 0.2)


def _gaussian_smoother(rows: Rows, degree: int, bandwidth: float) -> Smoother:
    """Without noise the bandwidth is 0 or NaN, and without curvature it is infinite."""
    return Smoother(rows, Setting(degree, "gaussian", float(np.fmax(np.minimum(bandwidth, 10), 1 / len(rows.points)))))


def _from_quartics(x: Floats, y: Floats, weight: Floats) -> tuple[float, float]:
    """The noise variance and the mean of m'' m'''', from the number of blocks that has the least Mallows's Cp."""
    counts = np.arange(1, min(max(len(x) // _ROWS_PER_BLOCK, 1), _MOST_BLOCKS) + 1)
    squares, products = np.transpose([_blocked(x, y, weight, count) for count in counts.tolist()])
    noises = squares / (len(x) - 5 * counts)
    best = np.argmin(squares / noises[-1] + 10 * counts)
    return noises[best], products[best] / weight.sum()


def _blocked(x: Floats, y: Floats, weight: Floats, count: int) -> tuple[float, float]:
    squares = products = 0.0
    for block in np.split(np.arange(len(x)), np.arange(1, count) * (len(x) // count)):
        at, values, weights = x[block], y[block], weight[block]
        degree = min(4, int(np.count_nonzero(np.diff(at))))
        quartic, _ = Legendre.fit(at, values, degree, domain=[at[0], at[-1] + (degree == 0)], w=weights**0.5, full=True)
        squares += float(weights @ (values - quartic(at)) ** 2)
        products += float(weights @ (quartic.deriv(2)(at) * quartic.deriv(4)(at)))
    return squares, products
