"""A model under consideration: which features have terms, of what size, and the formula that says so."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Self

from lissom.families import Family, Multinomial
from lissom.formula.nodes import Text
from lissom.selection.features import Feature

Key = tuple[Feature, ...]  # the one or two features of a term

SHARED = 0  # the size of a feature that has no term of its own, but a place in the shared ridge
_CURVE_SIZES = (10, 20, 40, 80)
_ROUGH_SIZES = (40, 80)
_PAIR_SIZES = (5, 10)
_DENSE_LEVELS = 100  # further levels of a factor are sparse, and cost little


@dataclass(frozen=True)
class Draft:
    """`sizes` holds each term's k. Terms of one feature use its tamed form if `is_tamed`, and pairs always do.

    If it `is_rough`, penalties are on slopes instead of curvature, which suits steps and spikes. Its knots are then
    evenly spaced, so all its curves are of tamed features.
    """

    response: str
    family: Family
    sizes: Mapping[Key, int]
    is_tamed: bool = False
    is_rough: bool = False
    gamma: float = 1.0

    def resized(self, sizes: Mapping[Key, int]) -> Self:
        return replace(self, sizes={**self.sizes, **sizes})

    def without(self, keys: list[Key]) -> Self:
        return replace(self, sizes={key: size for key, size in self.sizes.items() if key not in keys})

    def roughened(self) -> Self:
        curves = [key for key in self.own if len(key) == 1 and key[0].can_bend and not key[0].shapes]
        return replace(self.resized({key: max(self.sizes[key], _ROUGH_SIZES[0]) for key in curves}), is_rough=True)

    def next_size(self, key: Key) -> int | None:
        """The size to try after the term's present one, unless it can grow no further."""
        size, is_shaped = self.sizes.get(key, SHARED), any(feature.shapes for feature in key)
        if size != SHARED and not any(feature.can_bend and feature.size > size for feature in key):
            return None
        if len(key) == 2 and is_shaped and (size != SHARED or any(feature.is_factor for feature in key)):
            return None  # a shape takes many constraints on a surface, and cannot be given to a random effect
        ladder = _PAIR_SIZES if len(key) == 2 else _ROUGH_SIZES if self.is_rough and not is_shaped else _CURVE_SIZES
        return next((each for each in ladder if each > size), None)

    @property
    def width(self) -> int:
        """About how many coefficients each predictor has outside the shared ridge."""
        return sum(width(key, self.sizes[key]) for key in self.own)

    @property
    def shared(self) -> list[Key]:
        return [key for key, size in self.sizes.items() if size == SHARED]

    @property
    def own(self) -> list[Key]:
        return sorted((key for key, size in self.sizes.items() if size != SHARED), key=len)

    @property
    def formula(self) -> str:
        """Its smooths are those of `own` and then those of `shared`."""
        is_linked = isinstance(self.family, Multinomial)  # so that smoothing parameters do not multiply with classes
        terms = [self.term(key, f", id={j}" * is_linked) for j, key in enumerate(self.own, 1)]
        if shared := [self._variable(feature) for (feature,) in self.shared]:
            terms.append(f"ridge({', '.join(shared)})")
        return f"{self.response} ~ {' + '.join(terms) or 1}"

    def term(self, key: Key, link: str = "") -> str:
        size = self.sizes[key]
        if len(key) == 2:
            return _pair(key, size, link, is_rough=self.is_rough)
        [feature], x = key, self._variable(key[0])
        if feature.shapes:
            return f"s({x}{_k(key, size, 10)}, shape={_shapes(feature)})"
        if size == SHARED or not (feature.is_factor or feature.can_bend):
            return f"ridge({x})"
        if feature.is_factor:
            return f's({x}, bs="re"{link})'
        curve = f'{feature.tamed}, bs="ps", m=1' if self.is_rough else f'{x}, bs="cr"'
        return f"s({curve}{_k(key, size, 10, is_tamed=self.is_rough or self.is_tamed)}{link})"

    def _variable(self, feature: Feature) -> str:
        return feature.tamed if self.is_tamed else feature.text


def width(key: Key, size: int) -> int:
    """About how many coefficients the term has in each predictor."""
    if len(key) == 1 and key[0].is_factor:
        return min(key[0].size, _DENSE_LEVELS)
    return prod(feature.size if feature.is_factor else min(feature.size, max(size, 1)) for feature in key)


def _pair(key: Key, size: int, link: str, *, is_rough: bool) -> str:
    first, second = sorted(key, key=lambda feature: (feature.is_factor, not feature.can_bend))
    if first.shapes or second.shapes:
        # Its straight lines are penalised, or they would be aliased with those of the shaped curve, and lost.
        return f'te({first.tamed}, {second.tamed}, bs="cs", shape=list({_shapes(first)}, {_shapes(second)}))'
    if second.can_bend:
        basis = '"ps", m=1' if is_rough else '"cs"'
        return f"ti({first.tamed}, {second.tamed}, bs={basis}{_k((first, second), size, 5)}{link})"
    if first.can_bend:
        basis = '"ps", m=1' if is_rough else '"cr"'
        return f's({first.tamed}, {_as_factor(second)}, bs="fs", xt={basis}{_k((first,), size, 10)}{link})'
    return f's({_as_factor(first)}, {_as_factor(second)}, bs="re"{link})'


def _as_factor(feature: Feature) -> str:
    return feature.text if feature.is_factor else f"factor({feature.text})"


def _k(key: Key, size: int, default: int, *, is_tamed: bool = True) -> str:
    """No more than there are values to place knots at, or the fit would warn of it."""
    counts = [feature.size - is_tamed * feature.n_merged for feature in key]
    sizes = [min(size, count) for count in counts]
    if sizes == [min(default, count) for count in counts]:
        return ""
    return f", k={sizes[0]}" if len(set(sizes)) == 1 else f", k=c({sizes[0]}, {sizes[1]})"


def _shapes(feature: Feature) -> str:
    names = [str(Text(0, shape)) for shape in feature.shapes or ("none",)]
    return names[0] if len(names) == 1 else f"c({', '.join(names)})"
