"""From a problem's name, as commands take it, to its folder."""

from pathlib import Path

from harness.errors import UserError, suggestion
from harness.problem.contents import MANIFEST

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds skills/ and problems/ inside the package; a checkout, beside it.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def bundled_problems() -> dict[str, Path]:
    return {
        path.parent.name: path.parent for path in sorted(BUNDLED.glob(f"problems/*/{MANIFEST}"))
    }


def find_problem(name: str | Path) -> Path:
    path = Path(name)
    if path.name == MANIFEST and path.is_file():
        return path.resolve().parent
    bundled = bundled_problems() if str(path.parent) in (".", "problems") else {}
    if (path / MANIFEST).is_file() or (path.is_dir() and path.name not in bundled):
        return path.resolve()
    if path.name in bundled:
        return bundled[path.name]
    nearby = (each.parent.name for each in path.parent.glob(f"*/{MANIFEST}"))
    remedy = suggestion(path.name, [*nearby, *bundled_problems()])
    raise UserError(path, "there is no such folder or bundled problem", remedy)
