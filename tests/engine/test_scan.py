"""The search by values alone, on functions whose minima are known."""

import numpy as np
import pytest

from lissom.engine.search.scan import global_minimum, grid_between, minimum_by_values, valley_floor


@pytest.mark.parametrize(("parabolic", "most_trials"), [(True, 12), (False, 32)])
def test_a_valley_is_narrowed_to_its_tolerance(parabolic, most_trials):
    for floor in np.random.default_rng(0).uniform(-1.5, 1, 30):

        def function(x, floor=floor):
            return np.exp(x - floor) - x

        known = {x: function(x) for x in (-4.0, 0.0, 4.0)}
        assert valley_floor(function, known, 1e-4, parabolic=parabolic) == pytest.approx(floor, abs=1e-4)
        assert len(known) <= 3 + most_trials


def test_the_deepest_valley_need_not_hold_the_lowest_point_of_the_grid():
    def function(x):
        return np.minimum((x - 2) ** 2, (x - 7.5) ** 2 - 0.1)

    grid = np.arange(11.0)
    assert global_minimum(function, grid, function(grid), 1e-6) == pytest.approx(7.5)


@pytest.mark.parametrize(("function", "expected"), [(np.exp, -3), (np.negative, 5), (np.zeros_like, 5)])
def test_ends_are_reached_exactly_and_ties_go_to_the_last(function, expected):
    grid = grid_between(-3, 5, 1)
    assert global_minimum(function, grid, function(grid), 1e-6) == expected


@pytest.mark.parametrize(("most", "expected"), [(9, [1, 2]), (1, [1 - np.arctanh(9 / 11 * np.tanh(1)), 1])])
def test_parameters_that_move_together_are_found_within_their_bounds(most, expected):
    def function(at):
        x, z = at - [1, 2]
        return 10 * np.cosh(x - z) + np.cosh(x + z)

    found = minimum_by_values(function, np.array([-5.0, 0]), np.full(2, -9.0), np.array([9.0, most]), 1.0)
    np.testing.assert_allclose(found, expected, atol=1e-2)
