"""When two programs are equal, when one only respells the other, and how long a program is."""

import ast
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count

from harness.model import Changes, File, Files, digest
from harness.problem import syntax
from harness.problem.contents import Problem

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class Sameness:
    def __init__(self, problem: Problem) -> None:
        self._seed, self._duplicates = problem.seed, problem.manifest.search.duplicates

    def fingerprint(self, changes: Changes) -> str:
        """Equal only for programs with the very same files. The seed's is empty."""
        return self._digest(changes, lambda _, content: digest(content))

    def form(self, changes: Changes) -> str | None:
        """Equal for programs that differ only in comments, layout and local names.

        Those can still matter, as to a compiler's directive, so only their results can tell.
        """
        return None if self._duplicates == "bytes" else self._digest(changes, _normal_form)

    def _digest(self, changes: Changes, of: Callable[[str, bytes], str]) -> str:
        def part(path: str, file: File | None) -> object:
            return file and (of(path, file.content), file.executable)

        parts = [
            (path, ours)
            for path, file in sorted(changes.items())
            if (ours := part(path, file)) != part(path, self._seed.get(path))
        ]
        return digest(repr(parts).encode())[:32] if parts else ""


def growth(seed: Files, changes: Changes) -> int:
    """How much longer than the seed the program is."""
    added = sum(len(file.content) for file in changes.values() if file)
    return added - sum(len(seed[path].content) for path in changes if path in seed)


@lru_cache(maxsize=16)  # Each attempt is compared with the same files of the seed.
def _normal_form(path: str, content: bytes) -> str:
    if not syntax.is_python(path):
        tokens = syntax.without_layout(path, syntax.decoded(content))
        return "tokens " + digest(syntax.encoded(tokens)) if tokens else digest(content)
    if (tree := syntax.python_tree(content)) is None:
        return digest(content)
    try:
        syntax.without_docstrings(tree)
        _without_local_names(tree)
        return "tree " + digest(ascii(ast.dump(tree)).encode())
    except (RecursionError, ValueError):  # Too deep, or an integer too long to print.
        return digest(content)


def _without_local_names(tree: ast.Module) -> None:
    """Numbers the variables that no caller can name. Parameters are not among them."""
    numbers = count()

    def visit(node: ast.AST, names: dict[str, str], pinned: set[str] | None) -> None:
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, _Function | _Comprehension):
            pinned = _pinned(node) if pinned is None else pinned
            outside, inside, bound = _scope(node)
            own = {each: f"<{next(numbers)}>" for each in bound if each not in pinned}
            for child in outside:
                visit(child, names, pinned)
            inner = names | own
            for child in inside:
                visit(child, inner, pinned)
        else:
            for child in ast.iter_child_nodes(node):
                visit(child, names, pinned)

    visit(tree, {}, None)


def _scope(node: _Function | _Comprehension) -> tuple[list[ast.AST], list[ast.AST], list[str]]:
    """The parts that run around the scope, those that run in it, and the names that it binds."""
    if isinstance(node, _Function):
        body: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
        around = [each for each in ast.iter_child_nodes(node) if each not in body]
        return around, body, list(dict.fromkeys(name for each in body for name in _stored(each)))
    first = node.generators[0]
    within = [each for each in ast.iter_child_nodes(node) if each is not first]
    targets = (name for each in node.generators for name in _stored(each.target))
    return [first.iter], [first.target, *first.ifs, *within], list(dict.fromkeys(targets))


def _stored(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()):
            yield name
        case ast.AnnAssign(value=None, simple=0):
            pass  # `(x): int` makes no local.
        case _:
            around = _scope(node)[0] if isinstance(node, _Function) else ast.iter_child_nodes(node)
            for child in around:
                if not (isinstance(node, ast.comprehension) and child is node.target):
                    yield from _stored(child)


def _pinned(scope: ast.AST) -> set[str]:
    """Names that something other than a variable also spells: parameters, imports, `global`."""
    pinned: set[str] = set()
    for node in ast.walk(scope):
        if isinstance(node, ast.ClassDef):  # Its body has scope rules of its own.
            return {each.id for each in ast.walk(scope) if isinstance(each, ast.Name)}
        if isinstance(node, ast.Global | ast.Nonlocal):
            pinned.update(node.names)
        elif isinstance(node, ast.Name):
            pinned.update([node.id] if "__" in node.id else [])  # Classes mangle these.
        elif not isinstance(node, ast.keyword):
            spelt = (getattr(node, field, None) for field in ("name", "asname", "arg", "rest"))
            pinned.update(each.partition(".")[0] for each in spelt if isinstance(each, str))
    return pinned
