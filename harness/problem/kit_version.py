"""The part of an evaluator that a run cannot freeze: what it imports from `harness.kit`."""

from pathlib import Path

from harness.model import digest
from harness.problem.contents import Problem

_KIT = Path(__file__).parent.parent / "kit"


def kit_digest(problem: Problem) -> str:
    """Empty for a problem that does not use the kit."""
    if not any(b"harness.kit" in file.content for file in problem.evaluator_files.values()):
        return ""
    return digest(b"".join(path.read_bytes() for path in sorted(_KIT.rglob("*.py"))))
