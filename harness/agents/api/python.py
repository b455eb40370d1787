"""Fits the Python that small models really send into the place that it was meant for."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from textwrap import dedent, indent

from harness.problem.syntax import python_tree

_FILE = "<model>"
_WORD = re.compile(r"[^\W\d]\w*")
_BINDING = re.compile(
    r"^(?:(?:async +)?def +(\w+)|class +(\w+)|(\w+) *[=:,]|((?:import|from) .*))", re.M
)
_DEFINES = re.compile(r"^\s*(?:async +def|def|class|return)\b", re.M)
_HEADER = re.compile(r"^([ \t]*)(?:async +)?def +(\w+) *\((?s:.*?)\)[^:\n]*:", re.M)

warnings.filterwarnings("ignore", module=_FILE)


@lru_cache(maxsize=32)
def syntax_error(text: str) -> str | None:
    try:
        compile(text, _FILE, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return None


def is_bare_code(text: str) -> bool:
    """Whether an answer with no fences is a program, or the body of a function."""
    forms = (dedent(text), f"def f():\n{indent(dedent(text), ' ')}")
    return bool(_DEFINES.search(text)) and not all(map(syntax_error, forms))


def without_examples(codes: list[str]) -> list[str]:
    defining = [each for each in codes if _DEFINES.search(each)]
    return defining or [max(codes, key=len)]


def claim(code: str, old: str) -> int:
    """Positive if `code` defines functions that `old` does; negative if it only calls them."""
    ours, theirs = ({each[2] for each in _HEADER.finditer(text)} for text in (code, old))
    return len(ours & theirs - {"__init__"}) or -len(theirs.intersection(_WORD.findall(code)))


def margin(text: str) -> str:
    first = next((row for row in text.split("\n") if row.strip()), "")
    return first[: len(first) - len(first.lstrip())]


def fit(code: str, head: str, old: str, tail: str, users: list[str]) -> str:
    """What to put in place of `old`. `users` are the texts that may call into the file."""
    for form in _forms(code, head, old, [tail, *users]):
        if syntax_error(head + form + tail) is None:
            return form if margin(old) else _completed(form, old, [head, tail, *users])
    return code


def _forms(code: str, head: str, old: str, users: list[str]) -> Iterator[str]:
    if not (margin(old) or margin(code)):
        yield code
    first, _, rest = code.lstrip("\n").partition("\n")
    # The first line often loses its indentation, or alone has some.
    bodies = [dedent(code), f"{first.strip()}\n{dedent(rest)}", f"{first.strip()}\n{rest}"]
    bodies.append(dedent(code.expandtabs(4)))
    own = _HEADER.search(bodies[0])
    if margin(old) and own and f"def {own[2]}(" in head and not _HEADER.search(old):
        # The region is a function's body, and the model sent the function.
        before, body = bodies[0][: own.start()], bodies[0][own.end() :].lstrip(" ")
        bodies.insert(0, before + dedent(body.lstrip("\n")))
    yield from (indent(each, margin(old)) for each in bodies)
    headers = [each for each in _HEADER.finditer(old) if each[1] == margin(old)]
    called = [each for each in headers if any(each[2] in text for text in users)]
    for header in (called or headers)[-1:]:
        yield from (f"{header[0]}\n{indent(each, header[1] + '    ')}" for each in bodies)


def _completed(new: str, old: str, users: list[str]) -> str:
    """Adds the imports and definitions of `old` that are left out of `new` but still used."""
    if _bindings(old) <= _bindings(new):
        return new
    old_tree, new_tree = python_tree(old), python_tree(new)
    if not (old_tree and new_tree):  # The region is only a part of a statement.
        return new
    before, after = old_tree.body, new_tree.body
    bound = {name for each in after for name in _bound(each)}
    used = _used(after) | {word for text in users for word in _WORD.findall(text)}
    kept: list[ast.stmt] = []
    while more := [each for each in before if each not in kept and (_bound(each) - bound) & used]:
        kept += more
        used |= _used(more)
    rows, early, late = old.split("\n"), "", ""
    for each in sorted(kept, key=before.index):
        start = min(node.lineno for node in (each, *getattr(each, "decorator_list", ())))
        text = "\n".join(rows[start - 1 : each.end_lineno]) + "\n"
        if not isinstance(each, ast.FunctionDef) and (late or _used([each]) & bound):
            late += f"\n{text}"
        else:
            early += f"\n{text}\n" if isinstance(each, ast.FunctionDef | ast.ClassDef) else text
    whole = (early + new + late).lstrip("\n")
    return new if syntax_error(whole) else whole


def _bindings(text: str) -> set[str]:
    return {"".join(each) for each in _BINDING.findall(text)}


def _bound(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {statement.name}
        case ast.Import() | ast.ImportFrom():
            return {(each.asname or each.name).partition(".")[0] for each in statement.names}
    names = (each for each in ast.walk(statement) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Store)}


def _used(statements: Iterable[ast.stmt]) -> set[str]:
    nodes = (node for each in statements for node in ast.walk(each))
    return {
        each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)
    }
