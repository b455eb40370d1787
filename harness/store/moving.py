"""A project that was moved or copied with its runs: they belong to where it is now."""

from dataclasses import replace
from pathlib import Path

from harness.events import RunStarted


def relocated(started: RunStarted, home: Path) -> RunStarted:
    settings = started.settings
    before = Path(settings.home)
    if before.name != home.name or before.parent != Path(settings.cwd) or before == home:
        return started
    changed = {"home": str(home), "cwd": str(home.parent)}
    if (source := Path(settings.source)).is_relative_to(before.parent):
        changed["source"] = str(home.parent / source.relative_to(before.parent))
    if not Path(changed.get("source", source)).is_dir():  # The runs have moved alone.
        return started
    return replace(started, settings=settings.model_copy(update=changed))
