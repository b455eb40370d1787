"""The result of `compare`, as text and as plots."""

from pathlib import Path
from typing import Any

from harness.manifest import Manifest
from harness.ui import text

_PLOTS = {"attempts": "attempts", "usd": "dollars"}


def save_plots(result: dict[str, Any], manifest: Manifest, folder: Path) -> dict[str, str]:
    from harness.ui.charts import comparison_svg

    objective, paths = manifest.objective, {}
    folder.mkdir(parents=True, exist_ok=True)
    for unit, title in _PLOTS.items():
        if curves := {arm["arm"]: rows for arm in result["arms"] if (rows := arm[f"by_{unit}"])}:
            svg = comparison_svg(curves, title, f"best {objective.metric}", objective.benchmark)
            (path := folder / f"{unit}.svg").write_text(svg, encoding="utf-8")
            paths[unit] = str(path)
    return paths


def as_text(result: dict[str, Any]) -> str:
    def span(bounds: tuple[float, float]) -> str:
        return f"{bounds[0]:.6g} to {bounds[1]:.6g}"

    rows = (
        [arm["arm"], f"{arm['mean']:.7g}", span(arm["interval"]), f"{arm['attempts']:.4g}"]
        + [text.spend(arm["usd"], None)]
        for arm in result["arms"]
    )
    header = ["arm", "mean best", "95% interval", "attempts", "cost of a run"]
    lines = [text.table(header, rows), ""]
    for each in result["differences"]:
        leader, arm = each["leader"], each["arm"]
        gap = f"{each['behind']:.4g} ({span(each['interval'])})"
        lines.append(
            f"The difference between {leader} and {arm} is within the noise: {gap}."
            if each["within_noise"]
            else f"{leader} beats {arm} beyond the noise, by {gap}."
        )
    lines += [f"Plot against {_PLOTS[unit]}: {path}" for unit, path in result["plots"].items()]
    return "\n".join(lines)
