"""Works out a problem's `hidden/optima.json`: what its generated instances are scored against.

pip install ortools elkai pyvrp
python benchmarks/references.py job_shop_dispatch    # or tsp, or cvrp
"""

import json
import sys
from importlib import import_module
from pathlib import Path

from harness.kit import job_shop
from harness.kit.routing import Network


def by_cp_sat(shop: tuple[str, job_shop.Jobs]) -> tuple[int, int]:
    return job_shop.solve(shop[1], effort=10)


def by_lkh(network: Network) -> int:
    import elkai

    tour = elkai.DistanceMatrix(network.distances.tolist()).solve_tsp(runs=3)
    return network.tour_length(tour[:-1])


def by_pyvrp(network: Network) -> int:
    import pyvrp

    model = pyvrp.Model()
    places = [model.add_location(x, y) for x, y in network.points.tolist()]
    model.add_depot(places[0])
    for place, demand in zip(places[1:], network.demands[1:]):
        model.add_client(place, delivery=demand)
    model.add_vehicle_type(network.fleet, capacity=network.capacity)
    for start, row in zip(places, network.distances.tolist()):
        for end, distance in zip(places, row):
            model.add_edge(start, end, distance)
    best = model.solve(pyvrp.stop.MaxIterations(20_000), seed=1, display=False).best
    routes = [[stop.idx + 1 for stop in route if stop.is_client()] for route in best.routes()]
    return network.routes_length(routes)


def main(name: str) -> None:
    solve = {"job_shop_dispatch": by_cp_sat, "tsp": by_lkh, "cvrp": by_pyvrp}[name]
    folder = Path(__file__).parent.parent / "problems" / name
    sys.path.insert(0, str(folder))
    unseen = import_module("hidden.unseen")
    splits = [import_module("generated").train, unseen.validation, unseen.holdout]
    lines = [f'"{each.__name__}": {json.dumps(list(map(solve, each())))}' for each in splits]
    (folder / "hidden/optima.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
