"""All that a fitted local model is, as plain arrays and scalars. Everything else is computed from it on demand."""

from dataclasses import dataclass

from lissom.arrays import Floats
from lissom.local.sample import Sample
from lissom.local.search import Curve
from lissom.local.smoother import Setting


@dataclass(frozen=True, eq=False)
class LocalFit:
    sample: Sample
    setting: Setting
    robustness: Floats | None
    """The robustness weight of each of the sample's rows, if any robust pass was made."""
    curve: Curve | None
    """The scores from which the bandwidth or span was chosen, if it was."""
    family: str = "gaussian"
    is_bridged: bool = False
    """Whether the window was chosen, so that the fit is bridged across gaps in x."""
    variance: str = "local"
    """The kind of band that is given unless another is asked for."""
