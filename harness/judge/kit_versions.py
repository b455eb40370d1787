"""Which parts of `harness.kit` a problem uses, and which version of their scoring it gets.

A run freezes its evaluator but not the kit, so an upgrade could otherwise mix two kinds of score.
"""

import re

from harness.model import Files, digest
from harness.problem.contents import Problem
from harness.sandbox.system import PACKAGE

# Raise a part's number whenever a change to it can change a score or a verdict. Runs that use it,
# even through another part, are then scored again as they resume. A part that is not here has 1.
SCORING_VERSIONS = {"commands": 2, "functions": 2, "timing": 2}

_KIT = PACKAGE / "kit"
_PARTS = {path.stem: path for path in _KIT.glob("[!_]*")}
# By its full name, which may stand in a call's target or a command, or in a list of imports.
_NAMED = re.compile(rb"harness\.kit(?:\.(\w+)|\s+import\s*(\([^)]*|(?:\\\r?\n|[^#\n])*))")


def kit_versions(problem: Problem) -> dict[str, int]:
    """Those above 1, of the parts that the evaluator, its modules or the seed use."""
    used, unread = set[str](), parts_named_in(problem.scoring_files) | parts_named_in(problem.seed)
    while unread:
        used.add(part := unread.pop())
        path = _PARTS[part]
        for source in path.glob("*.py") if path.is_dir() else [path]:
            unread |= _parts(source.read_bytes()) - used
    return {part: version for part, version in SCORING_VERSIONS.items() if part in used}


def kit_digest(problem: Problem) -> str | None:
    """For a certificate. None for a problem that does not use the kit."""
    if not any(b"harness.kit" in file.content for file in problem.evaluator_files.values()):
        return None
    return digest(b"".join(path.read_bytes() for path in sorted(_KIT.rglob("*.py"))))


def parts_named_in(files: Files) -> set[str]:
    return {part for file in files.values() for part in _parts(file.content)}


def _parts(source: bytes) -> set[str]:
    names = b" ".join(b" ".join(groups) for groups in _NAMED.findall(source))
    return {name.decode() for name in re.findall(rb"\w+", names)} & _PARTS.keys()
