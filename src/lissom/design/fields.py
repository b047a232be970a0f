"""A Markov random field of many regions, with a coefficient for each and a sparse penalty.

Centring would make that penalty dense. So wherever other terms hold a field's constant, the fit ties one region to zero
instead, which changes no fitted value. The field is centred afterwards.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import qr

from lissom.arrays import Booleans, Floats, Integers
from lissom.bases import Request
from lissom.bases.regions import checked_outlines, read_regions
from lissom.cached import cached_property
from lissom.data import Columns
from lissom.data.levels import match_levels
from lissom.design.smooth import Smooth
from lissom.design.variables import MISSING_LEVEL, Categorical, Numeric
from lissom.formula import Margin, SmoothTerm
from lissom.linalg import SparseInverse, symmetric_eigen

_FEWEST_REGIONS = 200  # with fewer, the dense basis is quicker
_DEPENDENT = 1e-9  # the share of a column's sum of squares that is left if others explain it


@dataclass(frozen=True, eq=False)
class Field(Smooth):
    """Its one covariate is the regions. `penalty` is a graph's Laplacian, which leaves each island's constant free."""

    penalty: sparse.csr_array

    @property
    def regions(self) -> Categorical:
        [[regions]] = self.covariates
        assert isinstance(regions, Categorical)
        return regions

    @property
    def centred(self) -> bool:
        return False

    @property
    def n_random(self) -> int:
        """The regions are laid out as a random factor's levels are, but with no spare."""
        return len(self.regions.levels)

    @cached_property
    def islands(self) -> sparse.csr_array:
        """A row of ones for each group of regions that has no neighbours outside it."""
        from scipy.sparse.csgraph import connected_components

        labels = connected_components(self.penalty, directed=False)[1]
        return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))

    @cached_property
    def log_determinant(self) -> float:
        """Of the penalty with every island tied. It does not depend on the regions at which they are."""
        return SparseInverse.of(self.tied(np.ones(self.islands.shape[0], bool))).log_determinant

    def anchors(self, is_tied: Booleans) -> Integers:
        """The region at which each of these islands is tied."""
        return self.islands.indices[self.islands.indptr[:-1][is_tied]]

    def tied(self, is_tied: Booleans) -> sparse.csr_array:
        ties = np.bincount(self.anchors(is_tied), minlength=self.n_random).astype(float)
        return sparse.csr_array(self.penalty + sparse.diags_array(ties))

    def redundant_islands(self, gram: Floats, border: Floats, squares: Floats) -> Booleans:
        """Those whose constants have no rows, or are held by the unpenalised columns of other terms.

        `gram` are those columns' cross-products, `border` their products with the regions, and `squares` the regions'.
        """
        border, squares = self.islands @ border, self.islands @ squares
        is_redundant, sizes = squares == 0, np.sqrt(gram.diagonal())
        cosines = border / sizes / np.sqrt(np.where(is_redundant, 1.0, squares))[:, None]
        if len(gram):
            values, vectors = symmetric_eigen(gram / sizes / sizes[:, None] - cosines.T @ cosines)
            if (shared := cosines @ vectors[:, values < _DEPENDENT]).size:
                is_redundant[qr(shared.T, mode="r", pivoting=True)[1][: shared.shape[1]]] = True
        return is_redundant

    def _copy(self, variables: Columns) -> Integers:
        return self.regions.read(variables)


def learn_regions(label: str, margin: Margin, factor: Categorical) -> tuple[Categorical, Request]:
    """The factor's levels followed by the regions without rows, and the request for a basis over them."""
    request = Request(label, np.empty((0, 1)), None, margin.k, None, None, None, margin.xt)
    checked_outlines(request)
    levels = tuple(level for level in factor.levels if level != MISSING_LEVEL)
    names, penalty = read_regions(request, levels)
    places = match_levels(levels, names)
    for level in (level for level, place in zip(levels, places, strict=True) if place < 0):
        raise request.error(f"the region {level!r} is in the data but not in xt. If it has no neighbours, list none")
    if len(names) < 2:
        raise request.error("a field needs two or more regions")
    unseen = sorted(set(range(len(names))) - set(places), key=names.__getitem__)
    order, levels = places + unseen, levels + tuple(names[j] for j in unseen)
    if MISSING_LEVEL in factor.levels:  # which is an island, and stays last
        order, levels = [*order, len(names)], (*levels, MISSING_LEVEL)
        penalty.resize(len(levels), len(levels))
    seen = dict(zip(factor.levels, factor.counts, strict=True))
    regions = replace(factor, levels=levels, counts=(counts := tuple(seen.get(level, 0) for level in levels)))
    penalty, codes = penalty[order][:, order].sorted_indices(), np.arange(float(len(levels)))[:, None]
    return regions, replace(request, points=codes, counts=np.array(counts), xt={"penalty": penalty})


def sparse_field(
    stated: SmoothTerm, label: str, regions: Categorical, request: Request, multipliers: tuple[Numeric, ...]
) -> Field | None:
    """If it is large, of full rank, and penalised by a Laplacian."""
    penalty, count = request.xt["penalty"], len(request.points)
    is_plain = stated.kind == "s" and not (stated.fixed[0] or 0 in (stated.sp or ()))
    if not is_plain or count < _FEWEST_REGIONS or (request.k or count) < count or not penalty.nnz:
        return None
    norm = abs(penalty).sum(axis=0).max()  # by which mgcv scales it
    if np.abs(penalty.sum(axis=0)).max() > 1e-12 * norm or sparse.triu(penalty, 1).max() > 0:
        return None
    return Field(stated, label, (), ((regions,),), multipliers, (), None, penalty / norm)
