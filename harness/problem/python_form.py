"""A Python file's normal form: no comments, layout, plain docstrings or local names."""

import ast
from collections.abc import Iterator
from itertools import count

from harness.problem.constants import literal

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def without_docstrings(tree: ast.Module) -> None:
    """A decorator or a base class may read one, so those stay."""
    todo: list[ast.AST] = [tree]
    while todo:
        node = todo.pop()
        if any(getattr(node, field, None) for field in ("decorator_list", "bases", "keywords")):
            continue
        is_owner = isinstance(
            node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
        )
        if is_owner and ast.get_docstring(node, clean=False) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
        todo += (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr))


def without_numbers(tree: ast.Module) -> None:
    class Mask(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return self.generic_visit(node) if literal(node) is None else ast.Constant(0)

    Mask().visit(tree)


def without_local_names(tree: ast.Module) -> None:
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
