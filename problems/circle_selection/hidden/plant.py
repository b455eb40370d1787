"""Makes an instance around a packing that is known to fit. Hidden, since it gives that away.

python plant.py SEED [CIRCLES] prints the params, and the area that can surely be reached.
"""

import sys

import numpy as np

CONTAINER = 10.0
SPOTS = 400_000


def plant(seed: int, count: int = 30) -> tuple[list[float], list[tuple[int, float, float]]]:
    """The radii, with half as many decoys, and the planted answer."""
    rng = np.random.default_rng(seed)
    spots = CONTAINER * np.sqrt(rng.random(SPOTS)) * np.exp(2j * np.pi * rng.random(SPOTS))
    room = CONTAINER - abs(spots)
    radii, centres = [], []
    for _ in range(count):
        # A spot whose room is near a random size: each circle touches something.
        size = CONTAINER * rng.uniform(1, 2) / np.sqrt(count)
        spot = abs(room - size).argmin()
        radii.append(np.floor(room[spot] * 1000) / 1000)
        centres.append(spots[spot])
        room = np.minimum(room, abs(spots - spots[spot]) - radii[-1])
    radii += [*rng.uniform(min(radii), max(radii), count // 2).round(3)]
    places = rng.permutation(len(radii))
    shuffled = np.array(radii)[places.argsort()].tolist()
    return shuffled, [(int(i), float(z.real), float(z.imag)) for i, z in zip(places, centres)]


if __name__ == "__main__":
    radii, answer = plant(*map(int, sys.argv[1:]))
    area = np.pi * sum(radii[index] ** 2 for index, _, _ in answer)
    print(f"params:  # A packing of area {area:.3f} is planted.")
    print(f"  container_radius: {CONTAINER:g}\n  radii: {radii}")
