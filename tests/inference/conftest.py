import pytest

from lissom.blas import single_threaded_blas


@pytest.fixture(autouse=True)
def _one_blas_thread():
    """The dense definitions that these tests compare with are far slower when BLAS threads compete."""
    with single_threaded_blas():
        yield
