"""What a problem needs and this machine lacks."""

import shutil
from importlib.util import find_spec
from pathlib import Path

from harness.errors import UserError
from harness.manifest.library import Requires


def missing(requires: Requires) -> list[str]:
    # Finding a dotted name would import its package, outside the sandbox.
    modules = [name for name in requires.modules if not find_spec(name.partition(".")[0] or "?")]
    return modules + [name for name in requires.programs if not shutil.which(name)]


def refuse_if_missing(requires: Requires, manifest: Path) -> None:
    if absent := missing(requires):
        remedy = f"Run `{requires.install}`" if requires.install else "Install that first"
        raise UserError(manifest, f"this machine lacks {', '.join(absent)}", remedy)
