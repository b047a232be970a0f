"""Least squares with sparse X and sparse penalties. Each set of lambdas costs one sparse factorisation of X'WX + S."""

import operator
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.linalg import Elimination, NotPositiveDefinite, SparseInverse, padded
from lissom.linalg.elimination import coordinates
from lissom.parallel import map_threads
from lissom.penalized.criteria import Fit, as_variance, deleted_squares, search_bounds
from lissom.penalized.directions import ROUNDING_SHARE
from lissom.penalized.inputs import LeastSquares
from lissom.penalized.line_search import Refinement, global_minimum, paired_parabolas
from lissom.penalized.reduction import EPSILON

_STIFFEST = 1e13  # a penalty's diagonal over that of X'WX. Their sum then has three digits of the latter
_FAINTEST = 1e-4  # the same, at which the fit is within that share of having no penalty
_SCAN = (1.0, 4.5)  # the least and the most spacing of the scan of log lambda
_SCAN_WORK = 15_000  # entries of the factor, up to which the scan is finest
_RIDGES = (1e-13, 1e-10)
_MOST_PAIRS = 1_000_000
_MOST_NULL_ENTRIES = 20_000_000


class SparsePenalties:
    """The `Fits` of penalties that are not zero. Raises NotPositiveDefinite if one is not semi-definite.

    Every matrix is held as its entries on one pattern, so that one analysis serves all of them.
    """

    def __init__(self, problem: LeastSquares, penalties: list[sparse.csr_array]) -> None:
        self.problem, self._penalties = problem, penalties
        gram = sparse.csr_array(problem.rows.T @ problem.rows)
        # Rows of weight 0 get standard errors too, and entries of X'WX may cancel.
        links = _ones(problem.matrix).T @ _ones(problem.matrix)
        pattern = sum(map(_ones, penalties), sparse.eye_array(links.shape[0], format="csr") + links).tocsr()
        pattern.sort_indices()
        self.plan = Elimination.of(pattern)
        self.diagonal = np.flatnonzero(np.equal(*coordinates(pattern)))
        self.hessian, self.entries = (
            _on_pattern(gram, pattern),
            np.array([_on_pattern(each, pattern) for each in penalties]),
        )
        self._latest: _Totals | None = None

        curvatures, strengths = self.hessian[self.diagonal], self.entries[:, self.diagonal]
        typical = np.array([curvatures[own > 0].mean() or curvatures.mean() or 1.0 for own in strengths])
        informed = (strengths > 0) & (curvatures > 0)
        ratios = np.where(informed, curvatures / strengths, (typical / strengths.max(axis=1))[:, None])
        self._balance, self._low = typical / strengths.max(axis=1), _FAINTEST * np.quantile(ratios, 0.01, axis=1)
        is_diagonal = np.count_nonzero(self.entries, axis=1) == np.count_nonzero(strengths, axis=1)
        self.limit = np.where(is_diagonal, np.inf, _STIFFEST * self._balance)
        self._high = np.where(is_diagonal, _STIFFEST * ratios.max(axis=1), self.limit)

        # Where neither rows nor penalties see a direction, one of its coefficients is held at 0. No fit changes.
        balanced = self.hessian + self._balance @ self.entries
        # A penalty that cannot be factorised under a small ridge is not semi-definite.
        tasks: list[Callable[[], Any]] = [partial(self.dependent_columns, balanced)]
        tasks += [partial(self.factor, self.with_ridge(entries, ROUNDING_SHARE)) for entries in self.entries]
        self.unseen, *_ = map_threads(operator.call, tasks)
        self.pins = np.zeros(len(curvatures))
        self.pins[self.unseen] = np.where(own := balanced[self.diagonal[self.unseen]], own, 1.0)

    def at(self, smoothing: Floats) -> Fit:
        totals = self._latest
        if totals is None or not np.array_equal(totals.smoothing, smoothing):
            totals = _Totals(self, smoothing)
        return Fit(totals, totals.coefficients, totals.variances)

    def choose(self, criterion: str, least: Floats, most: Floats, refine: Refinement) -> Floats:
        """Each score is dear, so the scan is coarse, and is refined on two threads whatever `refine` is."""
        low, high = search_bounds(least, np.minimum(most, np.maximum(self._high, least)), self._low, self._high)

        def score(smoothing: Floats) -> float:
            try:
                totals = self._latest = _Totals(self, smoothing)
                return float(as_variance(totals, criterion))
            except NotPositiveDefinite:
                return np.inf

        def along(j: int, value: float) -> float:
            return score(np.where(np.arange(len(best)) == j, value, best))

        best = np.clip(self._balance, low, high)
        for j in [0] if len(best) == 1 else 2 * list(range(len(best))):
            best[j] = self._scan(partial(along, j), low[j], high[j])
        if len(best) == 1 or not 0 < score(best) < np.inf:
            return best
        from scipy.optimize import minimize

        def log_likelihood(rho: Floats) -> float:
            return len(self.problem.response) / 2 * np.log(min(score(np.exp(rho)), 1e300))

        options = {"eps": 1e-3, "gtol": 1e-3, "ftol": 1e-12, "maxiter": 50}
        bounds = np.log([low, high]).T
        found = minimize(log_likelihood, np.log(best), method="L-BFGS-B", jac="3-point", bounds=bounds, options=options)
        return np.clip(np.exp(found.x), low, high)

    def factor(self, entries: Floats) -> SparseInverse:
        return SparseInverse(self.plan, entries)

    def with_ridge(self, entries: Floats, share: float) -> Floats:
        """The diagonal grows by a share of itself, or to that share where it is 0."""
        ridged, diagonal = entries.copy(), entries[self.diagonal]
        ridged[self.diagonal] += share * np.where(diagonal == 0, 1.0, diagonal)
        return ridged

    def dependent_columns(self, entries: Floats) -> Integers:
        """One for each null direction. Their pivots are those that follow a small ridge down to zero."""
        light, diagonal = self.factor(self.with_ridge(entries, _RIDGES[0])).pivots, entries[self.diagonal]
        if (diagonal > 0).all() and (light > 0.1 * diagonal).all():
            return np.empty(0, np.intp)
        return np.flatnonzero(self.factor(self.with_ridge(entries, _RIDGES[1])).pivots > 2 * light)

    @cached_property
    def row_groups(self) -> list[tuple[Integers, Integers, Floats]]:
        return list(_row_groups(self.problem.rows))

    @cached_property
    def differenced(self) -> list["_Differenced"]:
        return list(map(_Differenced, self._penalties))

    @cached_property
    def null_columns(self) -> Integers:
        """The `dependent_columns` of the penalties' sum."""
        return self.dependent_columns(self._balance @ self.entries)

    def log_determinant(self, smoothing: Floats) -> float:
        """log|S|+, and what the pins add to log|X'WX + S|. A single penalty is factorised only once."""
        if len(smoothing) == 1:
            return self._balanced_log_determinant + (len(self.pins) - len(self.null_columns)) * np.log(
                smoothing[0] / self._balance[0]
            )
        return self._without_null_columns(smoothing).log_determinant - self._held(smoothing) + self._null_volume

    @cached_property
    def _balanced_log_determinant(self) -> float:
        return self._without_null_columns(self._balance).log_determinant - self._held(self._balance) + self._null_volume

    def _without_null_columns(self, smoothing: Floats) -> SparseInverse:
        """The factor of S with the diagonal doubled at those columns, or made 1. Its determinant is that of the
        other columns times what was added. A ridge of the size of rounding lets a very long chain be factorised."""
        entries = smoothing @ self.entries
        ridged, own = self.with_ridge(entries, 4 * EPSILON), self.diagonal[self.null_columns]
        ridged[own] += np.where(entries[own] == 0, 1.0, entries[own])
        return self.factor(ridged)

    def _held(self, smoothing: Floats) -> float:
        added = smoothing @ self.entries[:, self.diagonal[self.null_columns]]
        return float(np.log(added[added > 0]).sum())

    @cached_property
    def _null_volume(self) -> float:
        """The rest of `log_determinant`, which no lambda changes: log|N'N| for a basis N of the null space that is
        the identity at the null columns, less the same for the unseen directions, plus the logarithms of the pins."""
        columns = self.null_columns[(self._balance @ self.entries[:, self.diagonal[self.null_columns]]) > 0]
        volume = _log_volume(self._without_null_columns(self._balance), columns)
        if len(self.unseen):
            volume += np.log(self.pins[self.unseen]).sum() - _log_volume(
                _Totals(self, self._balance).inverse, self.unseen
            )
        return volume

    def _scan(self, score: Callable[[float], float], low: float, high: float) -> float:
        known: dict[float, float] = {}

        def scores(at: Any) -> Any:
            keys = np.log(at).round(9).ravel().tolist()
            new = {key: value for key, value in zip(keys, np.ravel(at), strict=True) if key not in known}
            known.update(zip(new, map_threads(score, new.values()), strict=True))
            return np.array([known[key] for key in keys]) if np.ndim(at) else known[keys[0]]

        spacing = float(np.clip(np.sqrt(self.plan.n_entries / _SCAN_WORK), *_SCAN))
        return global_minimum(scores, low, high, paired_parabolas, spacing=spacing, tolerance=0.01 * spacing**2)


class _Differenced:
    """A penalty as a diagonal plus weighted squares of differences between pairs of coefficients.

    The usual products cancel where a heavy penalty meets smooth coefficients. These ones lose far fewer digits.
    """

    def __init__(self, penalty: sparse.csr_array) -> None:
        pairs, sums = sparse.triu(penalty, 1, format="coo"), penalty.sum(axis=1)
        self._diagonal = np.where(np.abs(sums) > 8 * EPSILON * abs(penalty).sum(axis=1), sums, 0)
        self._first, self._second, self._weights = pairs.row.astype(np.intp), pairs.col.astype(np.intp), -pairs.data

    def __matmul__(self, vector: Floats) -> Floats:
        pulls, size = self._weights * (vector[self._first] - vector[self._second]), len(vector)
        return self._diagonal * vector + np.bincount(self._first, pulls, size) - np.bincount(self._second, pulls, size)

    def form(self, vector: Floats) -> float:
        return float(self._diagonal @ vector**2 + self._weights @ (vector[self._first] - vector[self._second]) ** 2)


class _Totals:
    def __init__(self, fits: SparsePenalties, smoothing: Floats) -> None:
        self._fits, self.smoothing, (_, rows, response, *_) = fits, smoothing, fits.problem
        entries = smoothing.dot(fits.entries) if len(smoothing) > 1 else smoothing[0] * fits.entries[0]
        entries += fits.hessian
        if len(fits.unseen):
            entries[fits.diagonal] += fits.pins
        self.inverse, self.n_rows = fits.factor(entries), len(response)
        self.coefficients = self.inverse @ (response @ rows)
        self._residuals = response - rows @ self.coefficients

        # A heavy penalty rounds away digits of X'WX. Each step of refinement, from the rows, wins them back.
        loss = EPSILON * max((smoothing / fits.limit).max() * _STIFFEST, 1.0)
        error = loss * np.linalg.norm(response)
        for _ in range(4):
            if error <= 1e-7 * np.linalg.norm(self._residuals):
                break
            forces = (
                weight * (matrix @ self.coefficients)
                for weight, matrix in zip(smoothing, fits.differenced, strict=True)
            )
            self.coefficients += self.inverse @ (self._residuals @ rows - sum(forces))
            self._residuals, error = response - rows @ self.coefficients, error * loss
        self.squares = float(self._residuals @ self._residuals)

    @property
    def n_free(self) -> int:
        return len(self._fits.null_columns) - len(self._fits.unseen)

    @property
    def penalised_squares(self) -> float:
        forms = [max(penalty.form(self.coefficients), 0) for penalty in self._fits.differenced]
        return self.squares + float(self.smoothing @ forms)

    @cached_property
    def edf(self) -> float:
        return float(self.inverse.on_pattern() @ self._fits.hessian)

    @property
    def log_volume(self) -> float:
        return self.inverse.log_determinant - self._fits.log_determinant(self.smoothing)

    @property
    def deleted_squares(self) -> float:
        return deleted_squares(self._residuals, self.variances(self._fits.problem.rows))

    def variances(self, matrix: sparse.csr_array) -> Floats:
        """From the inverse's entries at the pairs of columns that share a row."""
        variances, is_fitted = np.zeros(matrix.shape[0]), matrix is self._fits.problem.rows
        for rows, columns, values in self._fits.row_groups if is_fitted else _row_groups(matrix):
            block = self.inverse.entries(columns[:, :, None], columns[:, None])
            variances[rows] = np.einsum("ij,ijk,ik->i", values, block, values)
        return variances


def _row_groups(matrix: sparse.csr_array) -> Iterator[tuple[Integers, Integers, Floats]]:
    """Rows that have the same number of entries, with the columns and the values of those."""
    lengths = np.diff(matrix.indptr)
    for length in np.flatnonzero(np.bincount(lengths)[1:]) + 1:
        alike = np.flatnonzero(lengths == length)
        for rows in np.array_split(alike, len(alike) * length**2 // _MOST_PAIRS + 1):
            places = matrix.indptr[rows, None] + np.arange(length)
            yield rows, matrix.indices[places].astype(np.intp), matrix.data[places]


def _ones(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(matrix.data)), matrix.indices, matrix.indptr), matrix.shape)


def _on_pattern(matrix: sparse.csr_array, pattern: sparse.csr_array) -> Floats:
    """Its entries at all those of a pattern that holds them. An imaginary part stops SciPy from dropping zeros."""
    if matrix.nnz == pattern.nnz and matrix.has_canonical_format:
        return matrix.data
    return (matrix + 1j * pattern).sorted_indices().data.real.copy()


def _log_volume(held: SparseInverse, columns: Integers) -> float:
    """log|N'N| for the null directions that are the identity at the `columns` which `held` pins. If those would not
    fit in memory it is left out, which changes only a constant."""
    if not 0 < len(columns) * len(held) <= _MOST_NULL_ENTRIES:
        return 0.0
    directions = held @ padded(np.eye(len(columns)), columns, len(held))
    lengths = np.abs(np.diagonal(np.linalg.qr(directions, mode="r")))
    return 2 * float(np.log(lengths).sum() - np.linalg.slogdet(directions[columns])[1])
