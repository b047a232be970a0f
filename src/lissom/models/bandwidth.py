"""Bandwidths by exact leave-one-out cross-validation."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from lissom.arrays import Floats
from lissom.local.arguments import Arguments, read_candidates
from lissom.local.choice import choose
from lissom.local.rows import Rows
from lissom.local.sample import read_sample
from lissom.local.score_curves import Panel, name_score
from lissom.local.search import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class BandwidthResult:
    """The best `bandwidth` and its `cv_score`, out of `candidates` and their `scores`.

    A score is inf where some deleted fit does not exist. `degree` and `kernel` are those that were used, and
    `score_name` says what the scores are.

    Example:
        ls.select_bandwidth(x, y).scores
    """

    bandwidth: float
    cv_score: float
    candidates: Floats = field(repr=False)
    scores: Floats = field(repr=False)
    degree: int
    kernel: str
    score_name: str = field(repr=False)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """A figure of the score against the bandwidth, on `ax` if you give one.

        Example:
            ls.select_bandwidth(x, y).plot()
        """
        from lissom.plot.local import plot_scores

        curve = Curve(self.candidates, self.scores, self.candidates.tolist().index(self.bandwidth))
        return plot_scores([Panel("bandwidth", self.score_name, [("best bandwidth", curve)])], ax)


def select_bandwidth(
    x: Any,
    y: Any,
    candidates: Any = None,
    *,
    degree: int | Literal["cv"] = 1,
    kernel: str | None = None,
    weights: Any = None,
    family: Any = "gaussian",
    groups: Any = None,
    gap: Any = 0,
) -> BandwidthResult:
    """The bandwidth whose deleted fits have the least mean deviance. Of equal scores the larger bandwidth wins.

    Without `candidates`, the search runs from just above the smallest usable bandwidth to twice the range of x.
    `degree`, `kernel` and `family` are as for `LocalPolynomial`; `y`, `weights`, `groups` and `gap` as for its `fit`.

    Example:
        ls.select_bandwidth(day, level, gap=5).bandwidth
    """
    asked = Arguments.read(degree, kernel, bandwidth="cv", span=None, robust=False, family=family)
    bandwidths = None if candidates is None else read_candidates(candidates)
    sample = read_sample(x, y, weights, asked.family, groups, gap)
    setting, curve = choose(Rows(sample, asked.family), asked, bandwidths)
    assert curve is not None
    name = name_score(sample.deletion, asked.family)
    return BandwidthResult(
        curve.choice, curve.score, curve.candidates, curve.scores, setting.degree, setting.kernel, name
    )
