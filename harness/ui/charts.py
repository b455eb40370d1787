"""A run's charts, as SVG with no script. `web/page.css` styles them, by the kind of each series."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from random import Random
from typing import Any, Literal, NamedTuple

import pygal

from harness.model import SEED
from harness.search.grid import Axis, feature, front, grid
from harness.search.state import Attempt, State
from harness.ui.text import count, number, one_line
from harness.ui.views import View, unpriced_sessions

_HUGE = 1e300  # The difference of two values must not overflow.
_MOST, _CELLS = {"dots": 300, "marks": 40}, (32, 12)


class Point(NamedTuple):
    x: float
    y: float
    attempt: int | None = None


class Series(NamedTuple):
    kind: Literal["line", "benchmark", "dots", "marks"]
    points: Sequence[Point]


def draw(
    series: Sequence[Series],
    x_title: str,
    benchmark: float | None = None,
    *,
    whole_x: bool = False,
    size: tuple[int, int] = (760, 330),
) -> str:
    xs = _extent(point.x for each in series for point in each.points)
    levels = [] if benchmark is None else [benchmark]
    ys = _extent([*(point.y for each in series for point in each.points), *levels])
    series = [*(Series("benchmark", [Point(x, y) for x in xs]) for y in levels), *series]
    is_short_count = whole_x and xs[1] - xs[0] < 12  # pygal would label halves.
    chart = pygal.XY(
        width=size[0],
        height=size[1],
        xrange=xs,
        range=ys,
        x_title=one_line(x_title, 60),
        value_formatter=number,
        x_value_formatter=number,
        x_labels=list(range(int(xs[0]), int(xs[1]) + 1)) if is_short_count else None,
        min_scale=3,
        max_scale=8,
        y_labels_major_every=1,
        margin=12,
        margin_right=24,
        truncate_label=-1,
        show_legend=False,
        style=pygal.style.Style(label_font_size=12, title_font_size=12),
        css=[],
        js=[],
        no_prefix=True,
        disable_xml_declaration=True,
    )
    for each in series:
        are_dots = each.kind in ("dots", "marks")
        points = _thinned(each, xs, ys) if are_dots else each.points
        chart.add(
            None,
            [_value(point) for point in points],
            stroke=not are_dots,
            show_dots=are_dots,
            dots_size=5 if each.kind == "marks" else 3.5,
        )
    chart.add_xml_filter(lambda root: _restyle(root, series))
    return str(chart.render(is_unicode=True))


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


def _restyle(root: Any, series: Sequence[Series]) -> Any:
    """Takes out pygal's script and styles, and names each series by its kind."""
    for node in list(root.iter()):
        is_outer = node is root or "guides" in node.get("class", "")
        unwanted = ("defs", "desc", "title") if is_outer else ("desc",)
        node[:] = [each for each in node if isinstance(each.tag, str) and each.tag not in unwanted]
        node.attrib.pop("id", None)
        if node.get("class", "").startswith("series "):
            node.set("class", series[int(node.get("class").rpartition("-")[2])].kind)
    root.set("class", "chart")
    return root


class Chart(NamedTuple):
    name: str
    svg: str = ""
    remark: str = ""


def climbs(state: State) -> list[Chart]:
    scored = [each for each in state.attempts.values() if each.score is not None]
    if len(scored) < 2:
        remark = "The chart begins once an attempt has a score."
        return [Chart(name, remark=remark) for name in ("Attempts", "Time", "Dollars")]
    floor = _floor(state, scored)
    shown = [each for each in scored if _merit(state, each.score) >= floor]
    remark = _remark(state, [each for each in scored if _merit(state, each.score) < floor])
    unit, seconds = ("hours", 3600) if state.elapsed > 7200 else ("minutes", 60)
    unit, seconds = (unit, seconds) if state.elapsed > 180 else ("seconds", 1)
    numbers = [each.number for each in shown]
    last = max(each.number for each in state.attempts.values() if each.verdict)
    times = [each.elapsed / seconds for each in shown]
    return [
        Chart("Attempts", _draw(state, shown, numbers, last, "attempt"), remark),
        Chart("Time", _draw(state, shown, times, state.elapsed / seconds, unit), remark),
        _by_dollars(state, shown, remark),
    ]


def _remark(state: State, hidden: list[Attempt]) -> str:
    others = sum(each.number != SEED for each in hidden)
    names = ["the seed"] * (len(hidden) - others) + [count(others, "attempt")] * bool(others)
    remark = f"Off the scale: {' and '.join(names)}. " * bool(hidden)
    return remark + "Scores are noisy, so the line holds luck." * state.is_noisy


def _by_dollars(state: State, shown: list[Attempt], remark: str) -> Chart:
    usd, unpriced = state.accounts.spend.usd, unpriced_sessions(state)
    if not usd:
        is_unknown = usd is None or unpriced
        why = "The agents did not say what they cost." if is_unknown else "This run cost nothing."
        return Chart("Dollars", remark=why)
    sessions = (*state.attempts.values(), *state.orchestrations.values(), *state.reviews.values())
    work = sorted(sessions, key=lambda a: a.ended_at)
    totals = accumulate(each.spend.usd or 0 for each in work)
    spent = dict(zip((each.number for each in work), totals))
    title = "dollars" + ", without the sessions of unknown cost" * bool(unpriced)
    return Chart(
        "Dollars", _draw(state, shown, [spent[a.number] for a in shown], usd, title), remark
    )


def _merit(state: State, score: float | None) -> float:
    return state.manifest.objective.sign * (score or 0)


def _floor(state: State, scored: list[Attempt]) -> float:
    """One very bad score, often the seed's, would flatten all the others into a line."""
    merits = sorted(_merit(state, each.score) for each in scored)
    benchmark = state.manifest.objective.benchmark
    top = merits[-1] if benchmark is None else max(merits[-1], _merit(state, benchmark))
    usual = merits[max(1, len(merits) // 20)]
    return usual - 3 * (top - usual) if top > usual and len(merits) >= 8 else merits[0]


def _draw(
    state: State, attempts: Sequence[Attempt], xs: Sequence[float], end: float, title: str
) -> str:
    points = sorted(
        Point(x, each.reported_score or 0, each.number) for x, each in zip(xs, attempts)
    )
    sign, gains = state.manifest.objective.sign, points[:1]
    others: list[Point] = []
    for point in points[1:]:
        (gains if sign * point.y > sign * gains[-1].y else others).append(point)
    untils = [*(each.x for each in gains[1:]), max(end, points[-1].x)]
    steps = [Point(x, gain.y) for gain, until in zip(gains, untils) for x in (gain.x, until)]
    series = [Series("dots", others), Series("line", steps), Series("marks", gains)]
    benchmark = state.manifest.objective.benchmark
    return draw(series, title, benchmark=benchmark, whole_x=title == "attempt")


def grid_table(state: State) -> View | None:
    """Over the first two features. Each cell holds the best along any others."""
    found = grid(state)
    if not found or not found.axes or not found.elites:
        return None
    cells: dict[tuple[int, ...], Attempt] = {}
    for cell, elite in sorted(found.elites.items(), key=lambda item: item[1].rank or ()):
        cells.setdefault((*cell, 0)[:2], elite)
    # By rank, since one very bad score would leave all the other cells one shade.
    views = {
        cell: {"attempt": each.number, "score": each.reported_score, "heat": 1 - place / len(cells)}
        for place, (cell, each) in enumerate(cells.items())
    }
    columns = _labels(found.axes[0])
    rows = _labels(found.axes[1]) if len(found.axes) > 1 else [""]
    return {
        "features": [each.name for each in found.axes],
        "columns": columns,
        "rows": [
            (label, [views.get((x, y)) for x in range(len(columns))])
            for y, label in reversed(list(enumerate(rows)))
        ],
    }


def _labels(axis: Axis) -> list[str]:
    if axis.low == axis.high:
        return [f"{axis.low:.4g}"]
    shares = [step / axis.bins for step in range(axis.bins + 1)]
    edges = [axis.low * (1 - share) + axis.high * share for share in shares]
    return [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]


def front_charts(state: State) -> View | None:
    """The score against each further metric."""
    if not (members := front(state)):
        return None
    objective, numbers = state.manifest.objective, {each.number for each in members}
    others = [each for each in state.ranked() if each.number not in numbers]

    def chart(name: str) -> str:
        series = [Series("dots", _points(others, name)), Series("marks", _points(members, name))]
        return draw(series, f"{name} ({objective.pareto[name]})", size=(540, 280))

    return {"size": len(members), "charts": {name: chart(name) for name in objective.pareto}}


def _points(attempts: list[Attempt], name: str) -> list[Point]:
    values = ((feature(each, name), each) for each in attempts)
    return [Point(x, each.reported_score or 0, each.number) for x, each in values if x is not None]
