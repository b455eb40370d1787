"""`baselines`."""

import sys
from typing import Any

import click

from harness.cli.common import emit, json_option, sandbox_option, set_option, split_option
from harness.model import Split
from harness.problem import find_problem, read_problem
from harness.problem.baselines import baselines_of
from harness.run.trial import judging, require_split
from harness.ui import text


@click.command()
@click.argument("problem")
@split_option(help="By default, the split that ranks.")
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
    folder = find_problem(problem)
    contents = read_problem(folder, overrides)
    evaluator, objective = contents.manifest.evaluator, contents.manifest.objective
    split = split or evaluator.ranking_split
    require_split(contents, folder, split)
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


def _baselines_text(rows: list[dict[str, Any]], ranking: str) -> str:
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
