"""The next draft to try, within a budget that depends on the table's size and never on the clock."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from math import log

from lissom.arrays import Integers
from lissom.selection.drafts import SHARED, Draft, Key, width
from lissom.selection.features import Feature
from lissom.selection.screening import Screen
from lissom.selection.trials import Trial

_MOST_COEFFICIENTS = 800
_MOST_OWN_TERMS = 50
_MOST_PAIRED_FEATURES = 30
_CLEAR = 9.0  # the squared z beyond which a feature would be held back by the shared ridge
_CURVE_HURDLE = 2.0  # in log marginal likelihood
_PAIR_HURDLE = 1.0
_STALE = 0.8  # a gain that has fallen below this share of itself must compete again
_COEFFICIENTS_PER_TERM = 100  # that cost as much as one more term does
_IDLE = 0.1  # in edf


@dataclass(frozen=True)
class Interactions:
    """How many pairs a model may have, and which."""

    most: float
    allows: Callable[[Feature, Feature], bool]


def propose(
    trial: Trial, features: list[Feature], interactions: Interactions, clusters: Integers | None, n_pairs: int
) -> Draft:
    """The draft with its most promising terms added or enlarged, up to `n_pairs` of them pairs, less its idle ones."""
    screen, sizes = Screen(trial, clusters), trial.draft.sizes
    n_predictors = len(trial.scores)
    pairs = _pairs(trial, features, interactions) if n_pairs else []
    hurdles = {1: _CURVE_HURDLE, 2: _PAIR_HURDLE + log(1 + len(pairs))}  # the more pairs, the more false leads

    def merit(key: Key) -> float:
        size = sizes.get(key, SHARED)
        merit = screen.gain(key, size) - hurdles[len(key)]
        if size == SHARED and key in sizes:
            square = trial.strength[key] / max(trial.edf[key], 1.0) / screen.design_effect(key)
            return max(merit, (square - _CLEAR) / 2)
        return merit

    def extra(key: Key) -> int:
        return width(key, larger[key]) - (width(key, sizes[key]) if key in sizes else 0)

    keys: list[Key] = [*((feature,) for feature in features), *pairs]
    larger = {key: size for key in keys if (size := trial.draft.next_size(key))}
    merits = {key: value for key in larger if (value := merit(key)) > 0}
    draft = trial.draft.without([key for key in trial.draft.own if trial.edf[key] < _IDLE and not _is_shaped(key)])
    room = _most_width(trial) - draft.width
    while merits:
        key = max(merits, key=lambda key: merits[key] / (1 + n_predictors * extra(key) / _COEFFICIENTS_PER_TERM))
        earlier, size, own = merits.pop(key), sizes.get(key, SHARED), draft.own
        is_full = len(own) >= _MOST_OWN_TERMS or (len(key) == 2 and sum(len(k) == 2 for k in own) >= interactions.most)
        if extra(key) > room or (size == SHARED and is_full) or (len(key) == 2 and not n_pairs):
            continue
        if (now := merit(key)) >= _STALE * earlier:
            screen.take(key, size)
            draft = draft.resized({key: larger[key]})
            room, n_pairs = room - extra(key), n_pairs - (len(key) == 2)
        elif now > 0:
            merits[key] = now
    return draft


def propose_rough(trial: Trial, clusters: Integers | None) -> Draft:
    """The rough form of the draft, if some curve lacks detail and there is room. Otherwise the draft itself."""
    screen, draft, rough = Screen(trial, clusters), trial.draft, trial.draft.roughened()
    lacks_detail = any(screen.gain(key, k) > _CURVE_HURDLE for key, k in draft.sizes.items() if rough.sizes[key] > k)
    return rough if lacks_detail and rough.width <= _most_width(trial) else draft


def _most_width(trial: Trial) -> int:
    """The cost of a fit grows with the cube of its coefficients."""
    n_predictors, n_rows = trial.scores.shape
    return min(_MOST_COEFFICIENTS // n_predictors, n_rows)


def _pairs(trial: Trial, features: list[Feature], interactions: Interactions) -> list[Key]:
    """Among the features that matter most by themselves."""
    strongest = sorted(features, key=lambda feature: -trial.strength.get((feature,), 0.0))[:_MOST_PAIRED_FEATURES]
    paired = [feature for feature in features if feature in strongest and feature.size > 1]
    return [pair for pair in combinations(paired, 2) if interactions.allows(*pair)]


def _is_shaped(key: Key) -> bool:
    return len(key) == 1 and bool(key[0].shapes)
