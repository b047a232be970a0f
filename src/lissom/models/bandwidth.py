"""Bandwidths by exact leave-one-out cross-validation."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lissom.arrays import Floats
from lissom.local.choice import BANDWIDTH_KERNEL, choose_among, choose_bandwidth
from lissom.local.inputs import read_candidates, read_degree, read_kernel, read_sample
from lissom.local.rows import Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class BandwidthResult:
    """The best `bandwidth` and its `cv_score`, out of `candidates` and their `scores`.

    A score is inf where some leave-one-out fit does not exist. `degree` is the one that was used.
    """

    bandwidth: float
    cv_score: float
    candidates: Floats = field(repr=False)
    scores: Floats = field(repr=False)
    degree: int
    kernel: str

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """The score against the bandwidth."""
        from lissom.plot.local import plot_scores

        return plot_scores(self.candidates, self.scores, self.bandwidth, "bandwidth", ax)


def select_bandwidth(
    x: Any, y: Any, candidates: Any = None, *, degree: int = 1, kernel: str | None = None, weights: Any = None
) -> BandwidthResult:
    """The bandwidth with the least mean squared leave-one-out residual. Of equal scores the larger bandwidth wins.

    Without `candidates`, the search runs from just above the smallest usable bandwidth to twice the range of x.
    The other arguments are those of `LocalPolynomial`.
    """
    degree, kernel = read_degree(degree), read_kernel(kernel) or BANDWIDTH_KERNEL
    bandwidths = None if candidates is None else read_candidates(candidates)
    sample = read_sample(x, y, weights)
    rows = Rows(sample.x, sample.y, sample.weights)
    if bandwidths is None:
        setting, curve = choose_bandwidth(rows, degree, kernel)
        degree = setting.degree
    else:
        curve = choose_among(rows, degree, kernel, bandwidths)
    return BandwidthResult(curve.choice, curve.score, curve.candidates, curve.scores, degree, kernel)
