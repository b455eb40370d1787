"""`eval` and `baselines`: scoring outside any run."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from harness.agents import session_client
from harness.commands.common import (
    answer_option,
    artifact_name,
    emit,
    json_option,
    read_workspace,
    sandbox_option,
    set_option,
    split_option,
)
from harness.errors import UserError, writing
from harness.files import write_files
from harness.model import ANSWER, Answers, Blobs, File, Split
from harness.problem.contents import MANIFEST, Problem
from harness.problem.edits import Submission
from harness.problem.load import baselines_of, find_problem, read_answer, read_problem
from harness.run.judging import judging
from harness.ui import text


@click.command("eval")
@click.argument("problem")
@click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The program's folder. By default, the seed.",
)
@answer_option(help="Judge the answer in this JSON file, and run no program.")
@split_option(default="train")
@click.option(
    "--artifacts",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for the evaluator's artifacts.",
)
@set_option
@sandbox_option
@json_option
def evaluate(
    problem: str,
    workspace: Path | None,
    answer: Path | None,
    split: Split,
    artifacts: Path | None,
    overrides: tuple[str, ...],
    sandbox: bool | None,
    as_json: bool,
) -> None:
    """Score one program for PROBLEM. Exits 1 if it does not score.

    \b
    harness eval circle_packing
    harness eval circle_packing --workspace best --artifacts pictures
    harness eval circle_packing --answer best/answer.json
    """
    if answer and workspace:
        raise click.UsageError("--answer takes the place of --workspace.")
    folder, contents, split = _problem(problem, overrides, split)
    changes, verdict, *_ = read_workspace(workspace, contents) if workspace else Submission({})
    blobs, answers = Blobs(), _answers(contents, workspace, answer)
    if verdict is None:
        with judging(contents, folder, sandbox is not False) as judge:
            verdict = judge.score(
                changes, split, blobs, "final" if answer else "first", answers=answers
            )
    if artifacts:
        files = {artifact_name(name): File(blobs[key]) for name, key in verdict.artifacts.items()}
        with writing(artifacts, "--artifacts"):
            write_files(artifacts, files)
    emit(verdict.facts | {"notes": verdict.notes}, as_json, session_client.as_text)
    sys.exit(verdict.score is None)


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
    folder, contents, split = _problem(problem, overrides, split)
    objective, rows = contents.manifest.objective, []
    with judging(contents, folder, sandbox is not False) as judge:
        for name, changes in [("seed", {}), *baselines_of(contents).items()]:
            click.echo(f"Scoring {text.one_line(name)}", err=True)
            verdict = judge.score(changes, split, {})
            rows.append({"name": name, **verdict.facts, "seconds": verdict.seconds})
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


def _problem(
    name: str, overrides: Sequence[str], split: Split | None
) -> tuple[Path, Problem, Split]:
    folder = find_problem(name)
    problem = read_problem(folder, overrides)
    evaluator = problem.manifest.evaluator
    if split and split not in evaluator.splits:
        remedy = "Add it to evaluator.splits"
        raise UserError(folder / MANIFEST, f"there is no {split} split", remedy)
    return folder, problem, split or evaluator.ranking_split


def _answers(problem: Problem, workspace: Path | None, file: Path | None) -> Answers:
    if file:
        return Answers(stored=(read_answer(file, problem.manifest),))
    beside = b"" if workspace else problem.answer
    if workspace and problem.manifest.objective.record and (workspace / ANSWER).is_file():
        beside = read_answer(workspace / ANSWER, problem.manifest)
    return Answers(beside, (beside,) if beside else ())
