"""What mgcv has and lissom lacks is named as such, with the nearest thing to it."""

import pytest

import lissom as ls

DATA = {"x": [1.0, 2, 3, 4], "y": [1.0, 3, 2, 4]}


@pytest.mark.parametrize(
    ("attempt", "nearest"),
    [
        (lambda: ls.GAM("y ~ s(x, bs='scad')"), "shape="),
        (lambda: ls.GAM("y ~ s(x, bs='cr', xt=list(sumConv=FALSE))"), "always summed"),
        (lambda: ls.GAM("y ~ x", "ziP"), "hurdle_poisson"),
        (lambda: ls.GAM("y ~ x").fit(DATA, method="QNCV"), "'NCV'"),
        (lambda: ls.GAM("y ~ x").fit(DATA, discrete=True), "always exact"),
        (lambda: ls.cross_validate("y ~ x", DATA, paraPen={}), "ridge"),
    ],
)
def test_the_error_names_the_nearest_thing(attempt, nearest):
    with pytest.raises(ls.InputError, match=f"does not have mgcv's .*{nearest}"):
        attempt()


def test_a_function_is_still_a_missing_attribute():
    with pytest.raises(AttributeError, match=r"mgcv's function 'gamm'.*\(1 \| g\)"):
        ls.gamm  # noqa: B018
