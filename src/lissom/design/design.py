"""A model's coefficients: which term each belongs to, how it is penalised, and which raw columns it combines."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from lissom.arrays import Booleans, Floats, Integers
from lissom.cached import cached_property
from lissom.design.constraints import Constrained
from lissom.design.fields import Field
from lissom.design.gaps import Gap, null_directions
from lissom.design.labels import label_of_stated, without_spaces
from lissom.design.layout import Layout
from lissom.design.parametric import Parametric
from lissom.design.penalty_units import penalty_units
from lissom.design.random_effects import CorrelatedEffects
from lissom.design.shapes import inequalities
from lissom.design.smooth import Smooth
from lissom.design.variables import Numeric, Variable
from lissom.errors import InputError, unknown_name
from lissom.linalg import Arrow, dependent_columns, padded
from lissom.matrices import Gram, Transform

_GAP_OF_AN_ISLAND = 1e100  # so that any row there lies in the gap, however small its multiplier
_PERIODIC_BASES = ("cc", "cp", "sos")


@dataclass(frozen=True, eq=False)
class Term:
    """A labelled part of the model. A smooth with a factor `by` makes one term for each `level`."""

    label: str
    predictor: int
    source: Parametric | Smooth
    indices: Integers  # its coefficients
    spare: Integers  # the coefficients that serve new levels, which users do not see
    level: str | None = None
    penalties: tuple[int, ...] = ()  # its rows of Design.penalties
    ranks: tuple[int, ...] = ()  # their places among the penalties that mgcv would give the smooth

    @property
    def variables(self) -> tuple[Variable, ...]:
        if isinstance(self.source, Smooth):
            return self.source.variables
        return (*(slope.variable for slope in self.source.slopes), *self.source.factors)

    @property
    def shared_label(self) -> str:
        """That of the smooths of all levels of `by` together, such as "s(x):g". Any other term has its own."""
        if isinstance(self.source, Smooth) and self.source.by:
            return f"{self.source.label}:{self.source.by.name}"
        return self.label


class Overlap(NamedTuple):
    """Penalties of a term that are not diagonal. Each is R'R, for one of `roots`, on each row of `indices`."""

    indices: Integers
    rows: Integers  # of Design.penalties
    roots: tuple[Floats, ...]


@dataclass(frozen=True, eq=False)
class Design:
    """Coefficients run: all parametric ones (centred), the smooths of the core, and the grouped smooths by level.

    An aliased coefficient has a zero column in `transform`, and a fixed unit penalty that holds it at zero.
    """

    layout: Layout
    constrained: dict[Smooth, Constrained]
    transform: Transform
    terms: tuple[Term, ...]  # in mgcv's order
    penalties: Floats  # (penalties, coefficients): the diagonal of each
    aliased: Booleans
    saved_units: Floats | None = None  # the `penalty_units` of a model file
    gaps: tuple[Gap, ...] = ()
    effect_units: tuple[Floats, ...] = ()  # for each of the `correlated` terms; see `with_effect_units`
    ties: tuple[Booleans, ...] = ()  # for each of the `fields`, which of its islands are tied to zero

    @property
    def smooth_terms(self) -> list[Term]:
        return [term for term in self.terms if isinstance(term.source, Smooth)]

    @property
    def grouped_terms(self) -> list[Term]:
        """Random intercepts, slopes and curves. The levels in a ridge are shrunken too, but are no sample."""
        return [t for t in self.terms if isinstance(s := t.source, Smooth) and s.random and not s.stated.is_ridge]

    @cached_property
    def correlated(self) -> dict[Term, Integers]:
        """The terms of correlated effects, and each level's coefficients. They have no rows in `penalties`."""
        return {
            term: np.append(term.indices, term.spare).reshape(-1, term.source.copy_width)
            for term in self.terms
            if isinstance(term.source, CorrelatedEffects)
        }

    def with_effect_units(self, curvatures: Floats) -> "Design":
        """The standard errors with which a typical level's rows give each correlated effect, from the diagonal of H."""
        means = (curvatures[indices].mean(axis=0) for indices in self.correlated.values())
        units = tuple(np.where(mean > 0, mean, 1.0) ** -0.5 for mean in means)
        return replace(self, effect_units=units) if units else self

    @cached_property
    def fields(self) -> dict[Term, Field]:
        """The sparse ones. Their rows of `penalties` only mark their coefficients."""
        return {term: term.source for term in self.terms if isinstance(term.source, Field)}

    def with_ties(self, hessian: Arrow) -> "Design":
        """Ties each island whose constant the rows cannot tell. One that has no rows becomes a gap."""
        if not self.fields:
            return self
        free, ties, gaps = np.flatnonzero(self._is_free & ~self.aliased[: len(self._is_free)]), [], {}
        columns, squares = hessian @ padded(np.eye(len(free)), free, len(hessian)), hessian.diagonal()
        for term, field in self.fields.items():
            ties.append(field.redundant_islands(columns[free], columns[term.indices], squares[term.indices]))
            if (is_empty := field.islands @ squares[term.indices] == 0).any():
                moves = _GAP_OF_AN_ISLAND * (is_empty @ field.islands)
                gaps[tuple(variable.name for variable in term.variables)] = padded(moves, term.indices, len(hessian))
        return replace(self.with_aliased(self.aliased, gaps), ties=tuple(ties))

    @cached_property
    def field_centring(self) -> tuple[Floats, Floats, Integers]:
        """N and C such that b + N C'b has centred fields, and for each column a coefficient that was tied to zero."""
        pairs = zip(self.fields.items(), self.ties, strict=True)
        centred = [(term, field, ties) for (term, field), ties in pairs if not field.multipliers and ties.any()]
        directions, weights = np.zeros((2, self.transform.size, len(centred)))
        for j, (term, field, _) in enumerate(centred):
            directions[term.indices, j], directions[self.intercepts()[term.predictor], j] = -1, 1
            weights[term.indices, j] = np.divide(field.regions.counts, sum(field.regions.counts))
        return directions, weights, np.array([t.indices[f.anchors(ties)[0]] for t, f, ties in centred], np.intp)

    def terms_labelled(self, label: str) -> list[Term]:
        """The term with this label, whatever its spaces, or for "s(x):g" the smooths of all levels of g.

        A term may also be written as in a formula, such as "s(x, by=g, k=20)".
        """
        if exact := [term for term in self.terms if term.label == label]:
            return exact
        for wanted in map(without_spaces, (label, label_of_stated(label))):
            found = [term for term in self.terms if without_spaces(term.label) == wanted][:1]
            if found := found or [term for term in self.terms if without_spaces(term.shared_label) == wanted]:
                return found
        labels = dict.fromkeys(each for term in self.terms for each in (term.shared_label, term.label))
        raise InputError(unknown_name("term", label, labels))

    @cached_property
    def overlaps(self) -> list[Overlap]:
        found = []
        for term in self.terms:
            if isinstance(term.source, Smooth) and (roots := self.constrained[term.source].roots):
                copies = np.append(term.indices, term.spare).reshape(-1, roots[0].shape[1])
                dense = [
                    (row, roots[rank])
                    for row, rank in zip(term.penalties, term.ranks, strict=True)
                    if rank < len(roots)
                ]
                touched = np.vstack(roots).any(axis=0)
                rows, own = np.array([row for row, _ in dense]), tuple(root[:, touched] for _, root in dense)
                found.append(Overlap(copies[:, touched], rows, own))
        return found

    @cached_property
    def shape_constraints(self) -> list[tuple[Integers, Floats]]:
        """For each term with a shape, its coefficients b and rows A such that A b >= 0."""
        found = []
        for term in self.terms:
            if isinstance(smooth := term.source, Smooth) and smooth.stated.has_shape:
                free = ~self.aliased[term.indices]
                rows = inequalities(smooth.bases, smooth.stated, self.constrained[smooth].to_raw[:, free])
                found.append((term.indices[free], rows))
        return [(indices, rows) for indices, rows in found if rows.size]

    def term(self, label: str) -> Term:
        """The one term with this label."""
        first, *others = self.terms_labelled(label)
        if others:
            raise InputError(f"{label} has a smooth for each level. Name one of them, such as {first.label!r}.")
        return first

    @cached_property
    def penalty_units(self) -> Floats:
        """What turns each of mgcv's smoothing parameters into the multiplier of a row of `penalties`."""
        if self.saved_units is not None:
            return self.saved_units
        units = np.ones(len(self.penalties))
        for term in reversed(self.terms):  # so that the first with an id has the last word
            if isinstance(term.source, Smooth) and term.ranks:
                units[list(term.penalties)] = penalty_units(term.source, term.ranks[-1] + 1)[list(term.ranks)]
        return units

    @cached_property
    def given_smoothing(self) -> Floats:
        """Each penalty's multiplier as the formula fixes it, or NaN where it is to be estimated."""
        given = np.full(len(self.penalties), np.nan)
        for term in self.terms:
            if isinstance(term.source, Smooth) and (sp := term.source.stated.sp):
                for row, rank in zip(term.penalties, term.ranks, strict=True):
                    if rank < len(sp) and sp[rank] >= 0:
                        given[row] = sp[rank] * self.penalty_units[row]
        return given

    @cached_property
    def bounded(self) -> tuple[Numeric, ...]:
        """The numbers that can lie outside their fitted range: all but those that only periodic bases read."""
        found: list[Variable] = []
        for term in self.terms:
            if isinstance(smooth := term.source, Smooth):
                periodic = [m for m in smooth.stated.margins if m.xt.get("bs", m.basis) in _PERIODIC_BASES]
                names = {variable.text for margin in periodic for variable in margin.variables}
                found += [variable for read in smooth.covariates for variable in read if variable.name not in names]
                found += smooth.multipliers if smooth.bases else smooth.variables
            else:
                found += term.variables
        return tuple({variable.name: variable for variable in found if isinstance(variable, Numeric)}.values())

    @cached_property
    def public_indices(self) -> Integers:
        return np.concatenate([term.indices for term in self.terms])

    @cached_property
    def uncentre(self) -> Floats:
        """Turns the leading, parametric coefficients into R's."""
        blocks = [predictor.uncentre for predictor in self.layout.predictors]
        matrix, first = np.eye(sum(map(len, blocks))), 0
        for block in blocks:
            matrix[first : first + len(block), first : first + len(block)] = block
            first += len(block)
        return matrix

    def uncentred(self, coefficients: Floats) -> Floats:
        """The coefficients (or rows of a matrix) with the parametric ones as R has them, and aliased ones at zero."""
        out, size = (coefficients.T * ~self.aliased).T, len(self.uncentre)
        out[:size] = self.uncentre @ out[:size]
        return out

    def public_columns(self, matrix: Floats) -> Floats:
        """A dense model matrix as it multiplies the public coefficients."""
        matrix, size = matrix.copy(), len(self.uncentre)
        matrix[:, :size] = matrix[:, :size] @ np.linalg.inv(self.uncentre)
        return matrix[:, self.public_indices]

    def transform_for(self, terms: Collection[Term]) -> Transform:
        """The transform that gives the sum of these terms alone."""
        core, size = self.transform.core, len(self.uncentre)
        kept = np.zeros(self.transform.size, bool)
        for term in terms:
            kept[term.indices] = kept[term.spare] = True
        masked = core * kept[: core.shape[1]]
        if not kept[:size].all():
            masked[:, :size] = core[:, :size] @ (np.linalg.inv(self.uncentre) * kept[:size]) @ self.uncentre
            masked[:, :size] *= ~self.aliased[:size]
        groups = (g._replace(block=g.block * kept[g.first :][: g.block.shape[1]]) for g in self.transform.groups)
        return Transform(masked, tuple(groups))

    @cached_property
    def _is_free(self) -> Booleans:
        """Which coefficients of the core are unpenalised."""
        free = self.penalties[self.given_smoothing != 0, : self.transform.core.shape[1]].sum(axis=0) == 0
        for indices in self.correlated.values():
            free[indices[indices < len(free)]] = False
        return free

    def without_aliases(self, raw_gram: Gram) -> "Design":
        """Drops each unpenalised column that simpler terms explain, such as the line in s(x) after x."""
        core, free = self.transform.core, self._is_free
        ranked = sorted(self.terms, key=_precedence)
        order = np.concatenate([indices for term in ranked for indices in (term.indices, term.spare)])
        order = order[order < len(free)]
        order = order[free[order]]
        columns = core[:, order]
        magnitudes = raw_gram.core.diagonal() @ columns**2
        gram = columns.T @ raw_gram.core @ columns
        if not (dependent := dependent_columns(gram, magnitudes)).any():
            return self
        aliased = self.aliased.copy()
        aliased[order[dependent]] = True
        is_new = ~self.aliased[order]
        gram = gram[np.ix_(is_new, is_new)]
        return self.with_aliased(aliased, self._null_directions(order[is_new], gram, magnitudes[is_new], aliased))

    def with_aliased(self, aliased: Booleans, null_directions: Mapping[tuple[str, ...], Floats]) -> "Design":
        """`null_directions` are the coefficients' directions that move no training row, by their variables."""
        gaps = (Gap(names, direction, self.transform.expand(direction)) for names, direction in null_directions.items())
        transform = replace(self.transform, core=self.transform.core * ~aliased[: self.transform.core.shape[1]])
        return replace(self, transform=transform, aliased=aliased, gaps=(*self.gaps, *gaps))

    def _null_directions(
        self, indices: Integers, gram: Floats, magnitudes: Floats, aliased: Booleans
    ) -> dict[tuple[str, ...], Floats]:
        """From the cross-products of the coefficients `indices`, and their sums of squares without cancellation."""
        means, variables = np.zeros(len(aliased)), np.empty(len(aliased), object)
        means[: len(self.uncentre)] = self.uncentre[list(self.intercepts().values())].sum(axis=0)
        for term in self.terms:
            variables[term.indices] = variables[term.spare] = {variable.name for variable in term.variables}
        # The intercept's sum of squares is the rows' total weight. Without one, the first term gives a rough value.
        first = self.terms[0].source
        numbers = first.multipliers if isinstance(first, Smooth) else [slope.variable for slope in first.slopes]
        weight = magnitudes[0] / (prod(max(-v.low, v.high) for v in numbers) ** 2 or 1.0) or 1.0
        sizes = np.sqrt(magnitudes / weight)
        directions = null_directions(
            gram / weight, aliased[indices], sizes, means[indices], variables[indices].tolist()
        )
        return {names: padded(direction, indices, len(aliased)) for names, direction in directions.items()}

    def intercepts(self) -> dict[int, int]:
        """The intercept's coefficient, for each predictor that has one."""
        return {term.predictor: term.indices[0] for term in self.terms if not term.variables}


def _precedence(term: Term) -> int:
    """Of terms that share a function, the simplest keeps it. But a smooth needs all of its own to have a shape."""
    if not isinstance(term.source, Smooth):
        return -1
    return len(term.variables) - 100 * term.source.stated.has_shape
