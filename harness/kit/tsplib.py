"""Reads the files of TSPLIB and CVRPLIB, with the best known solutions that lie beside them."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import Invalid
from harness.errors import UserError
from harness.kit import instances
from harness.kit.routing import Network, distances

MAX_PLACES = 5000  # The matrix is then 200 MB.
# The triangle that each format lists row by row. A column of one is a row of the other.
_TRIANGLES: dict[str, tuple[Any, int]] = {
    **dict.fromkeys(["UPPER_ROW", "LOWER_COL"], (np.triu_indices, 1)),
    **dict.fromkeys(["LOWER_ROW", "UPPER_COL"], (np.tril_indices, -1)),
    **dict.fromkeys(["UPPER_DIAG_ROW", "LOWER_DIAG_COL"], (np.triu_indices, 0)),
    **dict.fromkeys(["LOWER_DIAG_ROW", "UPPER_DIAG_COL"], (np.tril_indices, 0)),
}
_WEIGHTS = re.compile(r"EDGE_WEIGHT_SECTION\s*:?(.*?)(?=^\s*[A-Z]|\Z)", re.DOTALL | re.MULTILINE)
_UNSUPPORTED = ("distance", "time_window", "fixed_edges", "backhaul", "prize")


def read_tsp(path: Path) -> list[Network]:
    network, _ = _read(path, "TSP")
    if solution := _beside(path, ".opt.tour", ".tour"):
        listed = instances.text(solution).upper().partition("TOUR_SECTION")[2]
        tour = [int(city) - 1 for city in re.findall(r"\d+", listed.partition("-1")[0])]
        try:
            network.best_known = network.tour_length(tour)
        except Invalid as error:
            raise ValueError(f"{solution.name} is no tour of it ({error})") from None
    return [network]


def read_cvrp(path: Path) -> list[Network]:
    network, fields = _read(path, "CVRP")
    size, comment = len(network.distances), " ".join(str(fields.get("comment")).split())
    if np.shape(fields.get("demand", ())) != (size,) or "capacity" not in fields:
        raise ValueError(f"it needs a CAPACITY, and a DEMAND_SECTION of {size} lines")
    if list(fields.get("depot", [0])) != [0]:
        raise ValueError("its only depot must be node 1")
    network.demands = list(map(instances.whole, fields["demand"]))
    network.capacity = instances.whole(fields["capacity"])
    # The k in a name such as X-n101-k25 is no limit: that instance's optimum has 26 routes.
    trucks = re.search(r"NO OF TRUCKS\s*:\s*(\d+)", comment)
    network.fleet = instances.whole(fields.get("vehicles") or (trucks[1] if trucks else size - 1))
    if min(network.demands) < 0 or not 0 < max(network.demands) <= network.capacity:
        raise ValueError("its demands must be between 0 and the CAPACITY, and not all 0")
    if stated := re.search(r"(?:OPTIMAL|BEST) VALUE\s*:\s*(\d+)\b(?!\.\d)", comment):
        network.best_known = network.best_known or int(stated[1])
    if solution := _beside(path, ".sol"):
        given = _vrplib().parse_solution(instances.text(solution).title().replace("\t", " "))
        try:
            network.best_known = network.routes_length(given["routes"])
        except Invalid as error:
            raise ValueError(f"{solution.name} is no solution of it ({error})") from None
        if (cost := given.get("cost", network.best_known)) != network.best_known:
            rounded = f"its routes come to {network.best_known} with distances rounded"
            raise ValueError(f"{solution.name} says that it costs {cost}, but {rounded}")
    return [network]


def _read(path: Path, kind: str) -> tuple[Network, dict[str, Any]]:
    # vrplib reads the layout. It lacks most of TSPLIB's distances, so those are worked out here.
    parse_vrplib, content = _vrplib().parse_vrplib, instances.text(path).upper()
    weights = _WEIGHTS.search(content)
    try:
        fields = parse_vrplib(_WEIGHTS.sub("", content), compute_edge_weights=False)
    except (RuntimeError, TypeError, IndexError):
        raise ValueError("it has a line that is neither KEY : VALUE nor in a section") from None
    if not str(fields.get("type", kind)).startswith(kind):
        raise ValueError(f"its TYPE is {fields['type']}, not {kind}")
    if extras := [name for name in _UNSUPPORTED if name in fields]:
        raise ValueError(f"its {extras[0].upper()} constraint is not supported")
    size = instances.whole(fields.get("dimension", 0))
    if not 3 <= size <= MAX_PLACES:
        raise ValueError(f"its DIMENSION must be 3 to {MAX_PLACES:,}")
    listed = fields.get("node_coord", fields.get("display_data"))
    points = None if listed is None else _points(listed, size)
    if weights:
        matrix = _explicit(weights[1].split(), size, fields.get("edge_weight_format"))
    elif points is None or "edge_weight_type" not in fields:
        raise ValueError("it needs an EDGE_WEIGHT_TYPE, and coordinates or weights")
    else:
        matrix = distances(points, fields["edge_weight_type"])
    best = instances.listed_optimum(path)
    if not (best is None or (isinstance(best, int) and best > 0)):
        raise ValueError(f"optima.json gives it {best}, not a whole length")
    return Network(path.stem, path.stem, matrix, points, best_known=best), fields


def _points(listed: Any, size: int) -> NDArray[np.float64]:
    if isinstance(listed, np.ndarray) and listed.shape in ((size, 2), (size, 3)):
        points = listed.astype(float)
        if (np.abs(points) < 1e12).all():
            return points
    raise ValueError(f"it must have {size} lines of a node's number and its coordinates")


def _explicit(words: list[str], size: int, layout: str | None) -> NDArray[np.int64]:
    if layout == "FULL_MATRIX":
        rows, columns = np.indices((size, size)).reshape(2, -1)
    elif layout in _TRIANGLES:
        triangle, offset = _TRIANGLES[layout]
        rows, columns = triangle(size, offset)
    else:
        raise ValueError(f"EDGE_WEIGHT_FORMAT {layout} is not supported")
    if len(words) != len(rows):
        raise ValueError(f"{layout} needs {len(rows)} weights, and it has {len(words)}")
    matrix, weights = np.zeros((size, size), np.int64), list(map(instances.whole, words))
    matrix[columns, rows] = weights
    matrix[rows, columns] = weights
    np.fill_diagonal(matrix, 0)
    if (matrix != matrix.T).any() or matrix.min() < 0:
        raise ValueError("its weights must be symmetric, and none negative")
    return matrix


def _beside(path: Path, *suffixes: str) -> Path | None:
    names = [path.stem.lower() + suffix for suffix in suffixes]
    return next(
        (each for each in sorted(path.parent.iterdir()) if each.name.lower() in names), None
    )


def _vrplib() -> Any:
    try:
        from vrplib import parse
    except ImportError:
        remedy = "Install it: pip install 'evolve-harness[routing]'"
        raise UserError("params.instances", "reading these files needs vrplib", remedy) from None
    return parse
