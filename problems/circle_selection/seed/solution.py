import numpy as np

RINGS = 20
SPOKES = 60
LARGEST = 1.0  # Circles above this share of the container's radius wait until the end.


def solve(radii: list[float], container_radius: float) -> list[tuple[int, float, float]]:
    """The largest circle first, each at the outermost free spot of a polar grid."""
    turns = np.exp(2j * np.pi * np.arange(SPOKES) / SPOKES)
    grid = np.outer(np.linspace(1, 0, RINGS), turns).ravel()
    order = sorted(
        range(len(radii)), key=lambda i: (radii[i] > LARGEST * container_radius, -radii[i])
    )
    placed: dict[int, complex] = {}
    for index in (each for each in order if radii[each] <= container_radius):
        spots = grid * (container_radius - radii[index])
        for other, centre in placed.items():
            spots = spots[abs(spots - centre) >= radii[index] + radii[other]]
        if len(spots):
            placed[index] = spots[0]
    return [(index, centre.real, centre.imag) for index, centre in placed.items()]
