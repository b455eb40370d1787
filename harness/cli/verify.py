"""`verify`."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from harness.cli.common import emit, json_option, run_argument
from harness.errors import UserError
from harness.run.verifying import certificate
from harness.store.runs import open_run


@click.command()
@run_argument
@click.option("--attempt", type=int, help="By default, the best.")
@click.option(
    "--to",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The certificate's file. By default, it is in the run's folder.",
)
@json_option
def verify(run: str | None, attempt: int | None, to: Path | None, as_json: bool) -> None:
    """Score the winner of RUN in a clean folder on fresh seeds, and write a certificate.

    Exits 1 if it does not score, or not as the run recorded.

    \b
    harness verify --to certificate.json
    """
    stored = open_run(run)
    chosen = stored.state.best if attempt is None else stored.made(attempt)
    if chosen is None:
        raise UserError(stored.name, "nothing has scored yet", "Resume the run")
    result = certificate(stored, chosen)
    path = to or stored.folder / f"certificate-{chosen.number}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result, indent=2) + "\n")
    emit(result | {"certificate": str(path)}, as_json, _text)
    sys.exit(not result["verified"])


def _text(result: dict[str, Any]) -> str:
    outcome = "verified" if result["verified"] else "NOT verified"
    lines = [f"Attempt {result['attempt']} is {outcome}. Recorded: {result['recorded_score']!r}"]
    for split, each in result["splits"].items():
        found = f"{each['verdict']}: {each['reason']}" if each["score"] is None else each["score"]
        spread = " (95%: {:.6g} to {:.6g})".format(*each["interval"]) if each["interval"] else ""
        lines.append(f"  {split}: {found}{spread}")
    lines += [f"  {name}: {value!r}" for name, value in list(result["metrics"].items())[:20]]
    if result["past_benchmark"]:
        lines.append(
            f"This is past the benchmark, {result['benchmark']!r}. It is a record or a gap in the "
            "evaluator: read the program before you publish."
        )
    return "\n".join([*lines, f"Certificate: {result['certificate']}"])
