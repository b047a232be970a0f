import sys

import pytest


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(autouse=True, scope="session")
def sparse_factors_in_small_models():
    """So that quick tests reach the sparse algebra, which would be left to wider factors."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lissom.design.layout._is_quicker_sparse", lambda *_: True)
        yield
