"""BLAS's products with a triangle, in place. NumPy has neither, and SciPy's wrappers would stop the other threads.

All arrays are C-contiguous doubles. BLAS sees each one transposed.
"""

import ctypes
from functools import cache
from typing import Any

from numba.extending import get_cython_function_address

from lissom.arrays import Floats

_ONE = ctypes.byref(ctypes.c_double(1.0))


def add_upper_gram(rows: Floats, out: Floats) -> None:
    """Adds the upper triangle of rows' rows to `out`."""
    height, width = _sizes(rows, out)
    _routine("dsyrk", 10)(b"L", b"N", width, height, _ONE, rows.ctypes.data, width, _ONE, out.ctypes.data, width)


def multiply_by_upper(rows: Floats, matrix: Floats) -> None:
    """Replaces `rows` with their product with the upper triangle of `matrix`."""
    height, width = _sizes(rows, matrix)
    _routine("dtrmm", 11)(
        b"L", b"L", b"N", b"N", width, height, _ONE, matrix.ctypes.data, width, rows.ctypes.data, width
    )


def _sizes(rows: Floats, square: Floats) -> list[Any]:
    assert square.shape == (rows.shape[1],) * 2
    assert all(array.dtype == float and array.flags.c_contiguous for array in (rows, square))
    # With the low bytes first, these serve a BLAS of either size of integer.
    return [ctypes.byref(ctypes.c_int64(size)) for size in rows.shape]


@cache
def _routine(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_blas", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
