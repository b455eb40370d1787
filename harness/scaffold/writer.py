"""What `init` and `import` share: reading code, filling templates, and trying the result."""

import ast
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.errors import UserError, writing
from harness.files import remove, write_files
from harness.judge.judge import Judge
from harness.manifest import json_schema
from harness.model import File, Verdict
from harness.problem.contents import MANIFEST
from harness.problem.load import read_problem
from harness.run.judging import judging

_SCHEMA = "problem.schema.json"
_TEMPLATES = Environment(
    loader=PackageLoader("harness.scaffold"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
REQUIRE_REMEDY = "Mend it, or name the packages that it needs with --require"


@dataclass(frozen=True)
class Imported:
    """What an importer found, and how it wrote the problem."""

    tool: str
    seed: Verdict
    requirements: Sequence[str] = ()
    size: int | None = None
    config: str | None = None
    obstacle: str | None = None  # Why the guarantee is the weaker one.
    stages: Sequence[str] = ()
    mean_of: Sequence[str] = ()
    has_statement: bool = True


@contextmanager
def new_problem(folder: Path) -> Iterator[None]:
    """Leaves nothing behind unless all goes well."""
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    if not made and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(folder, "it exists already", "Remove it, or choose another place with --to")
    with writing(folder, "--to"):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for path in list(folder.iterdir()):
            remove(path)
        with suppress(OSError):
            for path in made:
                path.rmdir()
        raise


def render(folder: Path, name: str, template: str, /, **values: Any) -> None:
    text = _TEMPLATES.get_template(f"{template}.jinja").render(values)
    write_files(folder, {name: File(text.encode(errors="replace"))})


def write_manifest(folder: Path, sections: dict[str, dict[str, Any]]) -> None:
    """Keys without a value are left to their defaults."""
    given = {
        name: {key: value for key, value in section.items() if value not in (None, [])}
        for name, section in sections.items()
    }
    keys = {name: section for name, section in given.items() if section}
    body = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)
    render(folder, MANIFEST, MANIFEST, schema=_SCHEMA, body=body.rstrip())
    write_schema(folder)


def write_schema(folder: Path) -> None:
    (folder / _SCHEMA).write_text(json_schema())


@contextmanager
def trying(folder: Path, confined: bool) -> Iterator[Judge]:
    with judging(read_problem(folder), folder, confined) as judge:
        yield judge


def parse_python(source: bytes, path: Path) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise UserError(path, f"it is not Python: {error}", "Mend it") from None


def imports_in(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The modules that these import by their full names."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
