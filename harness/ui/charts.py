"""Charts as SVG with no script. `web/chart.css` styles them, by the kind of each series."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from random import Random
from typing import Any, Literal, NamedTuple

import pygal
from pygal.etree import etree

from harness.ui.text import number, one_line

_HUGE = 1e300  # The difference of two values must not overflow.
_MOST, _CELLS = {"dots": 300, "marks": 40}, (32, 12)
_ARMS = 8  # Colours in the style sheet.


class Point(NamedTuple):
    x: float
    y: float
    attempt: int | None = None


@dataclass(frozen=True)
class Series:
    kind: Literal["line", "band", "benchmark", "dots", "marks"]
    points: Sequence[Point]
    arm: int = 0
    name: str = ""


def draw(
    series: Sequence[Series],
    x_title: str,
    y_title: str | None = None,
    benchmark: float | None = None,
    *,
    whole_x: bool = False,
    size: tuple[int, int] = (760, 330),
    standalone: bool = False,
) -> str:
    xs = _extent(point.x for each in series for point in each.points)
    levels = [] if benchmark is None else [benchmark]
    ys = _extent([*(point.y for each in series for point in each.points), *levels])
    name = "benchmark" if standalone else ""
    series = [*(Series("benchmark", [Point(x, y) for x in xs], name=name) for y in levels), *series]
    is_short_count = whole_x and xs[1] - xs[0] < 12  # pygal would label halves.
    chart = pygal.XY(
        width=size[0],
        height=size[1],
        xrange=xs,
        range=ys,
        x_title=one_line(x_title, 60),
        y_title=y_title and one_line(y_title, 30),
        value_formatter=number,
        x_value_formatter=number,
        x_labels=list(range(int(xs[0]), int(xs[1]) + 1)) if is_short_count else None,
        min_scale=3,
        max_scale=8,
        y_labels_major_every=1,
        margin=12,
        margin_right=24,
        truncate_label=-1,
        truncate_legend=60,
        show_legend=any(each.name for each in series),
        legend_at_bottom=True,
        legend_at_bottom_columns=2,
        style=pygal.style.Style(label_font_size=12, title_font_size=12, legend_font_size=13),
        css=[],
        js=[],
        no_prefix=True,
        disable_xml_declaration=True,
    )
    for each in series:
        are_dots = each.kind in ("dots", "marks")
        points = _thinned(each, xs, ys) if are_dots else each.points
        chart.add(
            one_line(each.name, 60) or None,
            [_value(point) for point in points],
            stroke=not are_dots,
            show_dots=are_dots,
            dots_size=5 if each.kind == "marks" else 3.5,
        )
    chart.add_xml_filter(lambda root: _restyle(root, series, standalone))
    return str(chart.render(is_unicode=True))


def comparison_svg(
    curves: Mapping[str, Sequence[tuple[float, float, float, float]]],
    x_title: str,
    y_title: str,
    benchmark: float | None = None,
) -> str:
    """A file of its own. Each curve is rows of x, mean, low and high."""
    series = []
    for arm, (name, rows) in enumerate(curves.items()):
        edge = [Point(x, low) for x, _, low, _ in rows]
        edge += [Point(x, high) for x, _, _, high in reversed(rows)]
        means = [Point(x, mean) for x, mean, _, _ in rows]
        series += [Series("band", edge, arm), Series("line", means, arm, name)]
    height = 380 + 12 * len(curves)
    return draw(series, x_title, y_title, benchmark, size=(760, height), standalone=True)


def _bounded(value: float) -> float:
    return max(-_HUGE, min(_HUGE, value))


def _extent(values: Iterable[float]) -> tuple[float, float]:
    found = list(values) or [0]
    low, high = _bounded(min(found)), _bounded(max(found))
    if high == low:
        return (low - abs(low) / 10, high + abs(high) / 10) if abs(low) > 1 / _HUGE else (0, 1)
    # pygal never finishes a scale whose steps are lost in rounding.
    least = max(abs(low) * 1e-8, 1 / _HUGE)
    return (low, high) if high - low > least else (low - least, high + least)


def _thinned(series: Series, xs: tuple[float, float], ys: tuple[float, float]) -> Sequence[Point]:
    """Of many dots, one is drawn for each small patch of the chart."""
    if len(points := list(series.points)) <= _MOST[series.kind]:
        return points
    if series.kind == "dots":
        Random(0).shuffle(points)  # The last of each cell would line up in columns.
    across, up = (xs[1] - xs[0]) / _CELLS[0], (ys[1] - ys[0]) / _CELLS[1]
    return list({(point.x // across, point.y // up): point for point in points}.values())


def _value(point: Point) -> dict[str, Any]:
    value: dict[str, Any] = {"value": (_bounded(point.x), _bounded(point.y))}
    if point.attempt is not None:
        value["tooltip"] = f"Attempt {point.attempt}: {number(point.y)}"
        value["node"] = {"data-attempt": point.attempt}
    return value


def _restyle(root: Any, series: Sequence[Series], standalone: bool) -> Any:
    """Takes out pygal's script and styles, and names each series by its kind."""
    for node in list(root.iter()):
        is_outer = node is root or "guides" in node.get("class", "")
        unwanted = ("defs", "desc", "title") if is_outer else ("desc",)
        node[:] = [each for each in node if isinstance(each.tag, str) and each.tag not in unwanted]
        key = node.attrib.pop("id", "")
        if node.get("class", "").startswith("series ") or key.startswith("activate-serie-"):
            own = series[int((key or node.get("class")).rpartition("-")[2])]
            node.set("class", f"{'legend ' * bool(key)}{own.kind} arm-{own.arm % _ARMS}")
    root.set("class", "chart alone" if standalone else "chart")
    if standalone:
        etree.SubElement(root, "style").text = (files(__package__) / "web/chart.css").read_text()
    return root
