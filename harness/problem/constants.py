"""The numeric constants in a source file: where they are, how to set them, and polish's rule."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, zip_longest
from math import isfinite

from harness.model import Changes, File, Files, Verdict
from harness.problem import syntax

# A minus that follows an operand subtracts. A suffix (1.5f, 10_u64) is not part of the value.
_NUMBER = re.compile(
    r"""(?:(?<![\w)\]-])-)?(?<!\w)(?<![^.]\.)
    (?:0[xX][\da-fA-F]+|\d+(?:_\d+)*(?:\.(?![.\w])|\.\d+)?(?:[eE][-+]?\d+)?|(?<!\.)\.\d+(?:[eE][-+]?\d+)?)
    (?=(?:_?(?:[fFdDlLuU]{1,3}|[iuf](?:8|16|32|64|128|size)))?(?!\w|\.\d))""",
    re.VERBOSE | re.ASCII,
)
_DECIMAL = re.compile(r"-?(?!0\d+$)[\d._eE+-]{1,40}")  # 010 is octal in C.
_MASK = "0"


@dataclass(frozen=True)
class Constant:
    path: str
    start: int  # In bytes.
    end: int
    line: int
    value: int | float
    binds_tightly: bool = False  # As the 2 of 2 ** x, which a bare minus would not apply to.


def find(path: str, content: bytes) -> list[Constant]:
    """Those that may be worth tuning, in the file's order."""
    if b"\0" in content or len(content) > syntax.LARGEST_SOURCE:
        return []
    found = _in_python(path, content) if syntax.is_python(path) else _in_text(path, content)
    return sorted(found, key=lambda each: each.start)


def has_any(path: str, content: bytes) -> bool:
    """The program's own Python may be newer than ours, and read what ours cannot."""
    if syntax.is_python(path) and not syntax.python_tree(content):
        return any(_in_text(path, content))
    return bool(find(path, content))


def rewrite(content: bytes, values: Mapping[Constant, int | float]) -> bytes:
    """Every other byte stays, and so does the spelling of a constant that keeps its value."""
    for constant in sorted(values, key=lambda each: -each.start):
        if (value := values[constant]) != constant.value:
            before = content[: constant.start]
            text = re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))  # YAML reads 1e-05 as text.
            if value < 0 and constant.binds_tightly:
                text = f"({text})"
            elif value < 0 and before.endswith(b"-"):
                text = f" {text}"
            content = before + text.encode() + content[constant.end :]
    return content


def _is_prose(kind: object) -> bool:
    """Whether a token is a string or a comment, where digits are no constant."""
    name = str(kind)
    return ".String" in name or (".Comment" in name and not name.endswith(".Preproc"))


def _in_python(path: str, content: bytes) -> Iterator[Constant]:
    source = content.removeprefix(b"\xef\xbb\xbf")
    tree = syntax.python_tree(syntax.decoded(source))
    starts = list(accumulate(map(len, source.splitlines(True)), initial=len(content) - len(source)))
    todo: list[tuple[ast.AST, bool]] = [(tree, False)] if tree else []
    while todo:
        node, binds_tightly = todo.pop()
        if isinstance(node, ast.expr) and (value := syntax.literal(node)) is not None:
            start = starts[node.lineno - 1] + node.col_offset
            end = starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
            if abs(value) < 1e300 and _DECIMAL.fullmatch(content[start:end].decode("latin-1")):
                yield Constant(path, start, end, node.lineno, value, binds_tightly)
        elif not _is_structure(node):
            tight = node.left if isinstance(node, ast.BinOp) and type(node.op) is ast.Pow else None
            index = node.slice if isinstance(node, ast.Subscript) else None
            todo += [
                (child, child is tight or isinstance(node, ast.Attribute))
                for child in ast.iter_child_nodes(node)
                if not (child is index and syntax.literal(child) is not None)
            ]


def _is_structure(node: ast.AST) -> bool:
    match node:
        case ast.JoinedStr() | ast.pattern() | ast.keyword("axis" | "dim"):
            return True
        case ast.If(ast.Compare(ast.Name("__name__"))):
            return True
    return False


def _in_text(path: str, content: bytes) -> Iterator[Constant]:
    text = content.decode("latin-1")  # So that offsets count bytes.
    prose = bytearray(len(text) + 1)
    for offset, kind, token in syntax.tokens(path, text) or ():
        if _is_prose(kind):
            prose[offset : offset + len(token)] = b"\1" * len(token)
    line, counted = 1, 0
    for match in _NUMBER.finditer(text):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        if not prose[match.end() - 1] and _DECIMAL.fullmatch(match[0]):
            value = float(match[0]) if re.search("[.eE]", match[0]) else int(match[0])
            if isfinite(value):
                yield Constant(path, match.start(), match.end(), line, value)


def polish_violation(seed: Files, parent: Changes, changes: Changes) -> Verdict | None:
    for path in sorted({*parent, *changes}):
        before, after = (each.get(path, seed.get(path)) for each in (parent, changes))
        if before != after and (deed := _deed(path, before, after)):
            return Verdict(
                "invalid", reason=f"polish may change only numeric constants, but {deed}"
            )
    return None


def _deed(path: str, before: File | None, after: File | None) -> str | None:
    if before is None or after is None:
        return f"{path} was {'added' if after else 'removed'}"
    if before.executable != after.executable or b"\0" in before.content:
        return f"{path} was changed"
    if _skeleton(path, before.content) == _skeleton(path, after.content):
        return None
    lines = (_NUMBER.sub(_MASK, each.text).splitlines() for each in (before, after))
    differing = (n for n, (old, new) in enumerate(zip_longest(*lines), 1) if old != new)
    line = next(differing, None)
    return f"{path}:{line} changes more" if line else f"{path} changes a string"


def _skeleton(path: str, content: bytes) -> object:
    """All that is not a number. Comments and layout are free where they can be told apart."""
    if syntax.is_python(path) and (tree := syntax.python_tree(content)):
        try:
            if b"__doc__" not in content:
                syntax.without_docstrings(tree)
            _without_numbers(tree)
            return ast.dump(tree)
        except RecursionError:
            pass
    text = syntax.decoded(content).replace("\r\n", "\n")
    found = syntax.tokens(path, text) or ()
    strings = "".join(token for _, kind, token in found if ".String" in str(kind))
    masked = _NUMBER.sub(_MASK, text).replace(f"- {_MASK}", f"-{_MASK}")  # a-1 may become a- -1.
    return syntax.without_layout(path, masked) or masked.rstrip("\n"), strings


def _without_numbers(tree: ast.Module) -> None:
    class Mask(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return self.generic_visit(node) if syntax.literal(node) is None else ast.Constant(0)

    Mask().visit(tree)
