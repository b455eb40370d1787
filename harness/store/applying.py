"""Writes an attempt's program into a folder of the user's."""

from pathlib import Path

from harness.errors import UserError
from harness.folder import write_files
from harness.model import overlay
from harness.problem import BUNDLED
from harness.store.runs import StoredRun


def apply_attempt(run: StoredRun, number: int | None, folder: Path | None) -> list[Path]:
    """Gives the files written. Writes nothing if that would lose an edit of the user's."""
    attempt = run.state.best if number is None else run.attempt(number)
    if attempt is None:
        raise UserError(run.name, "nothing has scored yet", "Choose an attempt with --attempt")
    folder = (folder or _seed_folder(run)).resolve()
    changes = run.changes(attempt.number)
    program = overlay(run.seed, changes)
    outdated = {}
    for path in {**program, **changes}:
        target, wanted, original = folder / path, program.get(path), run.seed.get(path)
        present = target.read_bytes() if target.is_file() else None
        if present == (wanted and wanted.content) or (path not in changes and present is not None):
            continue
        if present is not None and present != (original and original.content):
            raise UserError(
                target,
                "it has edits that are not the run's",
                "Move it away, or choose another folder with --to",
            )
        outdated[path] = wanted
    for path in outdated:
        (folder / path).unlink(missing_ok=True)
    write_files(folder, written := overlay({}, outdated))
    return [folder / path for path in written]


def _seed_folder(run: StoredRun) -> Path:
    source = Path(run.state.settings.source)
    if source.is_relative_to(BUNDLED / "problems"):
        raise UserError(
            source, "a bundled problem's seed stays as it is", "Choose a folder with --to"
        )
    return source / run.state.manifest.workspace.seed
