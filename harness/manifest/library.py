"""What a problem that is handed to others says of itself: its needs, and its other sizes."""

from typing import Any

from harness.manifest.section import Names, Section


class Requires(Section):
    modules: Names = ()
    """Python modules that the evaluator or the seed imports, by their top-level names."""
    programs: Names = ()
    """Programs that must be on the PATH."""
    install: str | None = None
    """The command that installs them. It is shown, never run."""


class Variant(Section):
    params: dict[str, Any]
    """The params that differ from the manifest's."""
    benchmark: float
    """The best known value with those params."""
