import runpy
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree

from harness import Invalid
from harness.kit import plane, routing, tsplib
from tests.problems.applied import PROBLEMS

MATRIX = [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]
HEADER = "TYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: "
places = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=3, max_size=6)


def network(points, demands=(), capacity=0, fleet=0):
    points = np.array(points, float)
    return routing.Network("it", "", routing.distances(points), points, demands, capacity, fleet)


def read(folder, text):
    (path := folder / "it.tsp").write_text(text)
    return tsplib.read_tsp(path)[0]


@pytest.mark.parametrize(
    ("layout", "weights"),
    [
        ("FULL_MATRIX", "0 1 2 3 1\n0 4 5 2 4 0\n6 3 5 6 0"),
        ("UPPER_ROW", "1 2 3\n4 5\n6"),
        ("LOWER_ROW", "1 2 4 3 5 6"),
        ("UPPER_COL", "1 2 4 3 5 6"),
        ("UPPER_DIAG_ROW", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_ROW", "0 1 0 2 4 0 3 5 6e0 0"),
    ],
)
def test_every_layout_gives_the_same_matrix(tmp_path, layout, weights):
    text = f"{HEADER}EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{weights}\nEOF"
    assert read(tmp_path, text).distances.tolist() == MATRIX


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 1 1\n3 2 2", "must have 4 lines"),
        (HEADER + "EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 1 1\n3 2 2\n4 nan 1", "must have 4 lines"),
        (HEADER + "XRAY1\nNODE_COORD_SECTION\n1 0 0\n2 1 1\n3 2 2\n4 3 3", "XRAY1 is not"),
        (HEADER.replace("TSP", "ATSP"), "TYPE is ATSP"),
        (HEADER.replace("4", "85900"), "3 to 5,000"),
        ("x,y\n1,2", "neither KEY : VALUE"),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("routes", "reason"),
    [
        ([[1], [2], [3]], "more than the fleet"),
        ([[1, 2]], "customer 3 is visited 0 times"),
        ([[1, 2], [0, 3]], "0 is no customer"),
        ([[1, 2], [-1]], "-1 is no customer"),
    ],
)
def test_routes_keep_every_rule(routes, reason):
    square = network([(0, 0), (3, 0), (3, 4), (0, 4)], [0, 1, 1, 1], capacity=2, fleet=2)
    assert square.routes_length([[1, 2], [], [3]]) == 12 + 8
    with pytest.raises(Invalid, match=reason):
        square.routes_length(routes)


@given(places)
def test_no_tour_is_under_the_lower_bound(points):
    cities = network(points)
    tours = ([0, *rest] for rest in permutations(range(1, len(points))))
    assert cities.lower_bound() <= max(1, min(map(cities.tour_length, tours)))


@given(places, st.integers(1, 3))
def test_savings_fit_the_smallest_fleet_and_respect_the_bound(points, capacity):
    solve = runpy.run_path(PROBLEMS / "cvrp/seed/solution.py")["solve"]
    customers = len(points) - 1
    it = network(points, [0] + [1] * customers, capacity, fleet=-(-customers // capacity))
    routes = solve(it.distances, it.demands, capacity, it.fleet, None)
    assert max(1, it.routes_length(routes)) >= it.lower_bound()


@given(places)
def test_spanning_tree_agrees_with_scipy_and_joins_coincident_points(points):
    lengths = network(points).distances
    found = sum(lengths[edge] + 1 for edge in plane.spanning_tree(lengths))
    assert found == minimum_spanning_tree(lengths + 1).sum()
