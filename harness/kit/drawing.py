"""Pictures of answers, as SVG. Coordinates are the problem's own, with y upwards."""

import numpy as np
from numpy.typing import ArrayLike

from harness.kit.answers import Floats

INK, BLUE, RED = "#17324d", "#7db7e0", "#e0674f"
_SIZE, _MARGIN, _MAX_STEPS = 360, 8, 2000


class Picture:
    """Shows the smallest box that holds the given points."""

    def __init__(self, frame: ArrayLike) -> None:
        points = np.asarray(frame, dtype=float)
        # Near 1 first, so that neither tiny nor huge coordinates overflow.
        self._unit = np.abs(points).max() or 1.0
        points = points / self._unit
        self._corner = np.array([points[:, 0].min(), points[:, 1].max()])
        spans = np.ptp(points, axis=0)
        self._zoom = _SIZE / max(spans.max(), 1e-300)
        self._box = spans * self._zoom + 2 * _MARGIN
        self._shapes: list[str] = []

    def circle(self, x: float, y: float, radius: float, fill: str = BLUE) -> None:
        self._round(self._placed([[x, y]])[0], radius / self._unit * self._zoom, fill)

    def dots(self, points: ArrayLike, fill: str = INK) -> None:
        for point in self._placed(points):
            self._round(point, 3, fill)

    def polygon(self, points: ArrayLike, fill: str = BLUE) -> None:
        self._shapes.append(f'<polygon points="{self._listed(points)}" fill="{fill}"/>')

    def line(self, points: ArrayLike, stroke: str = INK) -> None:
        listed = self._listed(points)
        self._shapes.append(f'<polyline points="{listed}" fill="none" stroke="{stroke}"/>')

    def svg(self) -> str:
        width, height = (f"{each:.0f}" for each in self._box)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'width="{width}" height="{height}" stroke="{INK}" stroke-linejoin="round">'
            f'<rect width="{width}" height="{height}" fill="white" stroke="none"/>'
            f"{''.join(self._shapes)}</svg>\n"
        )

    def _round(self, centre: Floats, radius: float, fill: str) -> None:
        x, y = centre
        self._shapes.append(f'<circle cx="{x:.2f}" cy="{y:.2f}" r="{radius:.2f}" fill="{fill}"/>')

    def _placed(self, points: ArrayLike) -> Floats:
        shifted = np.asarray(points, dtype=float).reshape(-1, 2) / self._unit - self._corner
        placed: Floats = shifted * (self._zoom, -self._zoom) + _MARGIN
        return placed

    def _listed(self, points: ArrayLike) -> str:
        return " ".join(f"{x:.2f},{y:.2f}" for x, y in self._placed(points))


def steps(heights: ArrayLike) -> str:
    """A step function over its axis, scaled to fill the picture."""
    values = np.asarray(heights, dtype=float)
    values = values[:: -(-len(values) // _MAX_STEPS)]
    values = 0.5 * (values / (np.abs(values).max() or 1))
    edges = np.linspace(0, 1, len(values) + 1).repeat(2)
    outline = np.column_stack([edges, [0, *values.repeat(2), 0]])
    picture = Picture(outline)
    picture.polygon(outline)
    return picture.svg()
