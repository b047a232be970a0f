"""Symmetric matrices over the coefficients. A file holds their entries, and not the form in which a solver keeps them.

`order` comes from `term_order`: it holds the solver's index of each coefficient of the file.
"""

from typing import Any

import numpy as np
from scipy import sparse

from lissom.arrays import Floats, Integers
from lissom.design import Design
from lissom.linalg import Arrow, Inverse, NotPositiveDefinite, covariance_of
from lissom.storage.record import Damaged, Record


def term_order(design: Design) -> Integers:
    """A file lists coefficients term by term, wherever the solver keeps them."""
    return np.concatenate([indices for term in design.terms for indices in (term.indices, term.spare)])


def write_symmetric(matrix: Arrow, design: Design) -> dict[str, Any]:
    order = term_order(design)
    return write_sparse(matrix.entries(), order) if design.layout.grouped else write_dense(matrix.dense(), order)


def write_dense(matrix: Floats, order: Integers) -> dict[str, Any]:
    return {"kind": "dense", "values": matrix[np.ix_(order, order)]}


def write_sparse(entries: sparse.coo_array, order: Integers) -> dict[str, Any]:
    """One triangle, without the zeros that a factorisation may hold."""
    places, kept = np.argsort(order), entries.data != 0
    rows, columns = places[entries.row[kept]], places[entries.col[kept]]
    return {"kind": "sparse", "rows": rows, "columns": columns, "values": entries.data[kept]}


def read_symmetric(record: Record, design: Design) -> Arrow:
    """In the form that the design's sums take."""
    order = term_order(design)
    if record["kind"].text(["dense", "sparse"]) == "sparse":
        entries = _read_sparse(record, order)
    elif design.layout.grouped:
        entries = sparse.coo_array(np.tril(_read_dense(record, order)))
    else:
        return Arrow.of_core(_read_dense(record, order))
    return Arrow.from_entries(entries, design.transform.core.shape[1])


def write_covariance(matrix: Inverse, order: Integers) -> dict[str, Any]:
    return {"root": matrix.root()[order], "precision": write_sparse(matrix.remainder_precision(), order)}


def read_covariance(record: Record, design: Design) -> Inverse:
    order = term_order(design)
    root = record["root"].floats(len(order), None, low=-1e150, high=1e150)[np.argsort(order)]
    try:
        covariance = covariance_of(root, _read_sparse(record["precision"], order))
    except NotPositiveDefinite:
        raise Damaged(f"{record['precision'].where} must be positive definite") from None
    record.require(((variances := covariance.diagonal()) > 0).all() and (variances < 1e300).all(), "a covariance")
    return covariance


def _read_sparse(record: Record, order: Integers) -> sparse.coo_array:
    """The lower triangle."""
    values = record["values"].floats(None)
    ends = [order[record[key].integers(len(values), high=len(order) - 1)] for key in ("rows", "columns")]
    return sparse.coo_array((values, (np.maximum(*ends), np.minimum(*ends))), (len(order),) * 2)


def _read_dense(record: Record, order: Integers) -> Floats:
    places = np.argsort(order)
    return record["values"].floats(len(order), len(order))[np.ix_(places, places)]
