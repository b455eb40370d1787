"""`problems` and `baselines`."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from harness.cli.common import emit, json_option, sandbox_option, set_option
from harness.errors import UserError
from harness.model import Split
from harness.problem import bundled_problems, find_problem, read_problem
from harness.problem.baselines import baselines_of
from harness.problem.contents import MANIFEST, STATEMENT
from harness.problem.needs import missing
from harness.problem.parsing import parse_manifest
from harness.ui import text

Row = dict[str, Any]


@click.command()
@json_option
def problems(as_json: bool) -> None:
    """List the bundled problems, with what each still needs and how to install it.

    \b
    harness problems
    """
    emit([_described(folder) for folder in bundled_problems().values()], as_json, _problems_text)


def _described(folder: Path) -> Row:
    manifest = parse_manifest((folder / MANIFEST).read_bytes(), folder / MANIFEST)
    statement = " ".join((folder / STATEMENT).read_text("utf-8").split())
    absent = missing(manifest)
    return {
        "name": folder.name,
        "direction": manifest.objective.direction,
        "benchmark": manifest.objective.benchmark,
        "missing": absent,
        "install": manifest.requires.install if absent else None,
        "description": re.split(r"(?<=\.) ", statement, maxsplit=1)[0].replace("`", ""),
        "params": manifest.params,
        "variants": [each.model_dump() for each in manifest.variants],
        "path": str(folder),
    }


def _problems_text(rows: list[Row]) -> str:
    table = text.table(
        ("name", "direction", "benchmark", "missing", "description"),
        (
            (
                row["name"],
                row["direction"],
                text.number(row["benchmark"]),
                ", ".join(row["missing"]) or "-",
                text.one_line(row["description"], 80),
            )
            for row in rows
        ),
    )
    waiting: dict[str, list[str]] = {}
    for row in rows:
        if row["install"]:
            waiting.setdefault(row["install"], []).append(row["name"])
    remedies = [f"For {', '.join(names)}:\n  {command}" for command, names in waiting.items()]
    return "\n\n".join([table, *remedies])


@click.command()
@click.argument("problem")
@click.option(
    "--split",
    type=click.Choice(["train", "validation", "holdout"], case_sensitive=False),
    help="By default, the split that ranks.",
)
@set_option
@sandbox_option
@json_option
def baselines(
    problem: str,
    split: Split | None,
    overrides: tuple[str, ...],
    sandbox: bool | None,
    as_json: bool,
) -> None:
    """Score the seed of PROBLEM and each program in its baselines/ folder.

    Exits 1 if any of them does not score.

    \b
    harness baselines circle_packing
    harness baselines bbob --split holdout --set params.dimension=10
    """
    from harness.run.trial import judging

    folder = find_problem(problem)
    contents = read_problem(folder, overrides)
    evaluator, objective = contents.manifest.evaluator, contents.manifest.objective
    split = split or evaluator.ranking_split
    if split not in evaluator.splits:
        remedy = "Add it to evaluator.splits"
        raise UserError(folder / MANIFEST, f"there is no {split} split", remedy)
    rows = []
    with judging(contents, folder, sandbox is not False) as judge:
        for name, changes in [("seed", {}), *baselines_of(contents).items()]:
            click.echo(f"Scoring {text.one_line(name)}", err=True)
            verdict = judge.score(changes, split, {})
            rows.append(
                {
                    "name": name,
                    "verdict": verdict.kind,
                    "score": verdict.score,
                    "metrics": verdict.metrics,
                    "reason": verdict.reason,
                    "seconds": verdict.seconds,
                }
            )
    footer = f"On {split}; {objective.direction} {objective.metric}."
    if objective.benchmark is not None:
        footer += f" The benchmark is {text.number(objective.benchmark)}."
    emit(rows, as_json, lambda rows: f"{_baselines_text(rows, objective.metric)}\n\n{footer}")
    sys.exit(any(row["score"] is None for row in rows))


def _baselines_text(rows: list[Row], ranking: str) -> str:
    others = list({name: None for row in rows for name in row["metrics"] if name != ranking})
    table = text.table(
        ("name", ranking, *others, "seconds"),
        (
            (
                row["name"],
                row["verdict"] if row["score"] is None else text.number(row["score"]),
                *(f"{row['metrics'][n]:.6g}" if n in row["metrics"] else "-" for n in others),
                f"{row['seconds']:.1f}",
            )
            for row in rows
        ),
    )
    reasons = [
        f"{row['name']}: {text.one_line(row['reason'], 200)}" for row in rows if row["reason"]
    ]
    return "\n\n".join([table, *reasons])
