"""Sparse factors and their inverses, with the dense array as truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from lissom.blas import single_threaded_blas
from lissom.errors import InputError
from lissom.linalg import Arrow, Elimination, NotPositiveDefinite, SingularSums, SparseInverse, SparseSums, invert
from lissom.linalg.sparse_inverse import Sandwich

rng = np.random.default_rng(0)


def definite(links):
    links = sparse.csr_array(links)
    return sparse.csr_array(sparse.diags_array(abs(links).sum(axis=1) + 0.3) + links)


def two_factors(first, second):
    counts = sparse.coo_array((np.ones(len(first)), (first, second)))
    return definite(sparse.block_array([[None, counts], [counts.T, None]]))


def lattice(side):
    chain = sparse.diags_array([np.ones(side - 1)] * 2, offsets=[1, -1])
    return definite(-sparse.kronsum(chain, chain))


MATRICES = {
    "one entry": definite(np.ones((1, 1))),
    "full": definite(np.ones((40, 40))),
    "banded": definite(sparse.diags_array([np.ones(60 - abs(k)) for k in range(-2, 3)], offsets=range(-2, 3))),
    "nested": two_factors(np.arange(100), np.arange(100) // 10),
    "crossed": two_factors(rng.integers(200, size=700), rng.integers(60, size=700)),
    "lattice": lattice(18),
}


@pytest.mark.parametrize("matrix", MATRICES.values(), ids=MATRICES)
@single_threaded_blas()
def test_products_and_entries(matrix):
    inverse, expected = SparseInverse.of(matrix), np.linalg.inv(matrix.toarray())
    each, root = np.arange(len(expected)), inverse.root_times(np.eye(len(expected)))
    assert inverse.log_determinant == pytest.approx(-np.linalg.slogdet(expected)[1])
    assert_allclose(inverse @ each, expected @ each, atol=1e-10)
    assert_allclose(inverse.entries(each[:, None], each), expected, atol=1e-13)
    assert_allclose(inverse.on_pattern(), expected[matrix.tocoo().coords], atol=1e-13)
    assert_allclose(root @ root.T, expected, atol=1e-13)
    filling = sparse.diags_array(rng.uniform(size=len(each)), format="csr") + matrix
    assert_allclose(Sandwich(inverse, filling).entries(each[:, None], each), expected @ filling @ expected, atol=1e-12)


@pytest.mark.parametrize("weights", [[2, 0.5, 30], [0, 0.5, 30], [0, 7, 0]])
@single_threaded_blas()
def test_singular_sums(weights):
    steps, same = sparse.csr_array(np.diff(np.eye(12), 2, axis=0)), sparse.eye_array(12)
    rows = sparse.kron(steps[:5], np.ones((1, 12)), format="csr")
    matrices = [sparse.csr_array(root.T @ root) for root in (rows, sparse.kron(steps, same), sparse.kron(same, steps))]
    sums, weights = SparseSums(matrices, rows), np.array(weights, float)
    singular, dense = (
        SingularSums(sums, np.sign(weights)),
        np.tensordot(weights, [each.toarray() for each in matrices], 1),
    )
    positive = (values := np.linalg.eigvalsh(dense))[values > 1e-8]
    assert len(singular.pinned) == 144 - len(positive) > 0
    assert singular.log_determinant(weights) == pytest.approx(np.log(positive).sum())
    expected = np.diag(rows @ np.linalg.pinv(dense, rcond=1e-11) @ rows.T)
    assert_allclose(singular.inverse(weights).quadratic_forms(rows), expected, rtol=1e-7)
    assert sums.trace_with_first(singular.inverse(weights)) == pytest.approx(expected.sum())


@pytest.mark.parametrize("name", ["banded", "nested", "crossed"])
def test_an_order_that_needs_no_search_is_kept(name):
    assert np.array_equal(Elimination(MATRICES[name]).order, np.arange(MATRICES[name].shape[0]))


def test_a_shuffled_lattice_fills_little():
    shuffled = rng.permutation(100 * 100)
    assert Elimination(lattice(100)[shuffled][:, shuffled]).n_entries < 50 * 100 * 100


@pytest.mark.parametrize("name", ["full", "lattice"])
def test_an_indefinite_matrix_is_refused(name):
    with pytest.raises(NotPositiveDefinite):
        SparseInverse.of(-MATRICES[name])


def test_a_factor_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("lissom.linalg.elimination.MOST_FACTOR_ENTRIES", 1500)
    with pytest.raises(InputError, match="over 1,500 entries"):
        Elimination(MATRICES["crossed"])


def test_crossed_factors_past_the_limit_are_refused_before_their_factor_exists():
    matrix = two_factors(rng.integers(30_000, size=200_000), rng.integers(15_000, size=200_000))
    with pytest.raises(InputError, match="second largest factor"):
        Elimination(matrix)


def test_an_entry_whose_mirror_was_dropped_harms_no_other():
    matrix = sparse.csr_array(MATRICES["lattice"] + sparse.coo_array(([1e-20], ([3], [200])), (324, 324)))
    assert_allclose(SparseInverse.of(matrix).diagonal(), np.linalg.inv(matrix.toarray()).diagonal())


def arrow(tail):
    border = rng.uniform(-0.02, 0.02, (tail.shape[0], 3))
    return Arrow(np.eye(3) + 4 * border.T @ border, border, tail)


def test_leaving_out_coordinates_of_the_core_and_the_tail():
    matrix = arrow(MATRICES["crossed"])
    keep, expected = rng.uniform(size=len(matrix)) < 0.6, np.zeros((len(matrix),) * 2)
    expected[np.ix_(keep, keep)] = np.linalg.inv(matrix.dense()[np.ix_(keep, keep)])
    inverse, each = invert(matrix, keep)[0], np.arange(len(matrix))
    assert_allclose(inverse.block(each), expected, atol=1e-13)
    assert_allclose(inverse.columns(each), expected, atol=1e-13)


def test_draws_have_the_inverse_as_their_covariance():
    inverse = invert(matrix := arrow(MATRICES["nested"]))[0]
    assert_allclose(np.cov(inverse.draws(rng, 40_000)), np.linalg.inv(matrix.dense()), atol=0.03)


def test_probed_traces_are_within_a_few_hundredths():
    matrix = arrow(lattice(35))
    inverse, expected = invert(matrix)[0], np.linalg.inv(matrix.dense())
    diagonals = rng.uniform(size=(2, len(matrix)))
    assert not inverse.has_exact_traces
    assert_allclose(inverse.pair_traces(inverse, diagonals), diagonals @ expected**2 @ diagonals.T, rtol=0.03)
