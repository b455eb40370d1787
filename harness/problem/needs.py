"""What a problem needs and this machine lacks."""

import shutil
from importlib.util import find_spec
from pathlib import Path

from harness.errors import UserError
from harness.manifest import Manifest


def missing(manifest: Manifest) -> list[str]:
    requires, workspace = manifest.requires, manifest.workspace
    # What this Python lacks says nothing of a problem's own.
    names = () if workspace.python or workspace.requirements else requires.modules
    # Finding a dotted name would import its package, outside the sandbox.
    modules = [name for name in names if not find_spec(name.partition(".")[0] or "?")]
    return modules + [name for name in requires.programs if not shutil.which(name)]


def refuse_if_missing(manifest: Manifest, place: Path) -> None:
    if absent := missing(manifest):
        install = manifest.requires.install
        remedy = f"Run `{install}`" if install else "Install that first"
        raise UserError(place, f"this machine lacks {', '.join(absent)}", remedy)
