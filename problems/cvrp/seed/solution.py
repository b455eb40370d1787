import random

import numpy as np

# How a join is judged: by the link between two customers, their unequal distances from the
# depot, and their demands.
LINK = 1.0
ASYMMETRY = 0.0
DEMAND = 0.0


def solve(
    distances: np.ndarray, demands: list[int], capacity: int, fleet: int, points: np.ndarray | None
) -> list[list[int]]:
    """Clarke and Wright's savings, as long as the weights are 1, 0 and 0."""
    first, second = np.add(np.triu_indices(len(demands) - 1, 1), 1)
    out, share = distances[0], np.array(demands) / capacity
    savings = out[first] + out[second] - LINK * distances[first, second]
    savings += ASYMMETRY * abs(out[first] - out[second])
    savings += DEMAND * (share[first] + share[second]) * out.mean()
    route_of = {customer: [customer] for customer in range(1, len(demands))}
    order = np.argsort(-savings, kind="stable")[: (savings > 0).sum()]
    for i, j in zip(first[order].tolist(), second[order].tolist()):
        a, b = route_of[i], route_of[j]
        are_ends = a is not b and i in (a[0], a[-1]) and j in (b[0], b[-1])
        if are_ends and sum(demands[each] for each in a + b) <= capacity:
            joined = (a if a[-1] == i else a[::-1]) + (b if b[0] == j else b[::-1])
            route_of |= dict.fromkeys(joined, joined)
    routes = [route for customer, route in route_of.items() if route[0] == customer]
    return routes if len(routes) <= fleet else squeeze(routes, demands, capacity, fleet)


def squeeze(
    routes: list[list[int]], demands: list[int], capacity: int, fleet: int
) -> list[list[int]]:
    """Savings ignore the fleet. This trades customers between fewer routes until they all fit."""

    def load(route: list[int]) -> int:
        return sum(demands[customer] for customer in route)

    def overload(*some: list[int]) -> int:
        return sum(max(0, load(route) - capacity) for route in some)

    routes, chance = sorted(routes, key=load, reverse=True), random.Random(0)
    routes, spare = routes[:fleet], routes[fleet:]
    for customer in (customer for route in spare for customer in route):
        min(routes, key=load).append(customer)
    while overload(*routes):
        a, b = chance.sample(routes, 2)
        i, j = chance.randint(0, len(a)), chance.randint(0, len(b))
        traded = a[:i] + b[j : j + 1] + a[i + 1 :], b[:j] + a[i : i + 1] + b[j + 1 :]
        if overload(*traded) <= overload(a, b):
            a[:], b[:] = traded
    return routes
