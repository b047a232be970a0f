"""Every product of the run-structured matrix, and of the arrow-shaped sums, with the dense array as truth."""

from itertools import product

import numpy as np
import pytest
from simulated import sample

from lissom.design import Specification
from lissom.fitting import Options, open_rows, set_up
from lissom.linalg import Arrow, dependent_columns, invert

MODELS = {
    "sparse": (["y ~ s(x, bs='cr') + g * z + te(x, v, bs='ps')"], None),
    "dense": (["y ~ s(x) + s(z, k=7) + s(v, by=g, k=5) + s(x, z, k=13) + poly(v, 5)"], None),
    "grouped": (["y ~ s(x) + s(plot, bs='re') + s(z, plot, bs='fs', k=5)"], None),
    "crossed": (["y ~ s(x) + s(plot, bs='re') + s(site, g, bs='re') + s(z, site, bs='fs', k=5)"], None),
    "groups in two predictors": (["y ~ x + s(plot, bs='re')", "~ s(plot, bs='re') + s(site, z, g, bs='re')"], "gaulss"),
    "two predictors": (["y ~ s(x) + s(v) + s(plot, bs='re')", "~ s(z) + s(x) + g"], "gaulss"),
    "two wide predictors": (["y ~ s(x, k=70) + s(v, k=61) + s(plot, bs='re')", "~ g + s(z, k=67)"], "gaulss"),
}
rng = np.random.default_rng(0)


@pytest.fixture(params=MODELS, scope="module")
def parts(request):
    model = Specification.of(*MODELS[request.param])
    rows = open_rows(sample(150), model, None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lissom.design.layout._FEWEST_GROUPED_COLUMNS", 20)
        design = set_up(rows, model, Options()).design
    matrix = design.layout.matrix(rows.part.variables)
    return matrix, design.transform, [design.transform.rows(matrix, k) for k in range(len(matrix.cores))]


def test_products_with_vectors(parts):
    matrix, transform, dense = parts
    b, v = rng.normal(size=transform.size), rng.normal(size=(len(dense), 150))
    np.testing.assert_allclose(matrix.times(transform.expand(b)), [x @ b for x in dense], atol=1e-9)
    expected = sum(x.T @ each for x, each in zip(dense, v, strict=True))
    np.testing.assert_allclose(transform.reduce(matrix.transpose_times(list(v))), expected, atol=1e-9)


@pytest.mark.parametrize("lowest", [0, -1])
def test_cross_products(parts, lowest):
    matrix, transform, dense = parts
    weights = {(j, k): rng.uniform(lowest, 1, 150) for k in range(len(dense)) for j in range(k + 1)}
    expected = sum(dense[j].T * weights[min(j, k), max(j, k)] @ dense[k] for j, k in np.ndindex(len(dense), len(dense)))
    np.testing.assert_allclose(transform.reduce_matrix(matrix.gram(weights)).dense(), expected, atol=1e-8)


def test_inverse_and_quadratic_forms(parts):
    matrix, transform, dense = parts
    gram = transform.reduce_matrix(matrix.gram({(k, k): np.ones(150) for k in range(len(dense))}))
    penalised = gram.plus_diagonal(np.ones(transform.size))
    (inverse, log_determinant), expected = invert(penalised), np.linalg.inv(penalised.dense())
    assert log_determinant == pytest.approx(np.linalg.slogdet(penalised.dense())[1])
    np.testing.assert_allclose(inverse @ np.eye(transform.size), expected, atol=1e-9)

    sandwich, diagonals = inverse.sandwich(gram), rng.uniform(size=(2, transform.size))
    filled = expected @ gram.dense() @ expected
    np.testing.assert_allclose(sandwich.diagonal(), filled.diagonal(), atol=1e-9)
    traces = [[np.trace(expected * a @ filled * b) for b in diagonals] for a in diagonals]
    np.testing.assert_allclose(inverse.pair_traces(sandwich, diagonals), traces, rtol=1e-8)

    pairs = [(j, k) for k in range(len(dense)) for j in range(k + 1)]
    for (j, k), form in matrix.quadratic(transform.expand_matrix(inverse), pairs).items():
        np.testing.assert_allclose(form, np.einsum("ij,ij->i", dense[j] @ expected, dense[k]), atol=1e-8)


def test_cross_products_of_two_sets_of_rows(parts):
    matrix, transform, (dense, *others) = parts
    if not others:
        weights = rng.normal(size=149)
        gram = matrix.take(slice(1, None)).cross(matrix.take(slice(-1)), weights)
        expected = dense[1:].T * weights @ dense[:-1]
        np.testing.assert_allclose(transform.reduce_matrix(gram).dense(), expected + expected.T, atol=1e-8)


def test_a_subset_of_rows(parts):
    matrix, transform, dense = parts
    np.testing.assert_allclose(transform.rows(matrix.take(np.array([7, 3, 3]))), dense[0][[7, 3, 3]], atol=1e-14)


def test_leaving_coordinates_out_of_an_inverse():
    root, keep = rng.normal(size=(9, 5)), np.array([True, False, True, True, False])
    inverse, _ = invert(Arrow.of_core(root.T @ root), keep)
    np.testing.assert_allclose(inverse.matrix[keep][:, keep], np.linalg.inv(root[:, keep].T @ root[:, keep]))
    assert not inverse.matrix[~keep].any()


def test_later_columns_are_the_dependent_ones():
    a, b = rng.normal(size=(2, 50))
    columns = np.column_stack([a, 1e6 * a, b, 0 * a, a - b, b + 1e-4 * rng.normal(size=50)])
    gram = columns.T @ columns
    assert dependent_columns(gram, gram.diagonal()).tolist() == [False, True, False, True, True, False]


@pytest.mark.parametrize("lowest", [0, -1])
def test_dense_columns_over_several_tiles_and_panels(lowest):
    model = Specification.of(*MODELS["two wide predictors"])
    rows = open_rows(sample(1300), model, None)
    cores = set_up(rows, model, Options()).design.layout.matrix(rows.part.variables).cores
    weights = rng.uniform(lowest, 1, 1300)
    for left, right in product(cores, repeat=2):
        x, z, middle = left.dense(), right.dense(), rng.normal(size=(left.n_columns, right.n_columns))
        middle = middle + middle.T if left is right else middle
        np.testing.assert_allclose(left.cross(weights, right), x.T * weights @ z, atol=1e-9)
        np.testing.assert_allclose(left.quadratic(middle, right), np.einsum("ij,ij->i", x @ middle, z), atol=1e-9)
