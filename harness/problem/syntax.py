"""Reads source without running it, and strips what only respells it: layout and comments."""

import ast
import re
import threading
import warnings
from pathlib import PurePosixPath
from typing import Any

LARGEST_SOURCE = 300_000  # Bytes. A larger file is compared as it stands.
Token = tuple[int, Any, str]  # Its offset, its Pygments type, and its text.

_FILENAME = "<candidate>"
_PARSING = threading.Lock()  # Before 3.11.9, two threads that parse at once can fail each other.
warnings.filterwarnings("ignore", module=_FILENAME)

_FREE_FORM = {".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".cu", ".cuh", ".rs", ".java", ".cs"}
_LINES_MATTER = {".go", ".js", ".mjs", ".cjs", ".ts"}
# Comments that a compiler reads, or that do not end where they seem to.
_DIRECTIVE = re.compile(r"""^//(go:|line |export |\s*\+build|/\s*<|\s*@ts-)|\\u|\?\?/""")
_NEVER_JOINS = set("()[]{},;")


def is_python(path: str) -> bool:
    return path.lower().endswith(".py")


def python_tree(source: bytes | str) -> ast.Module | None:
    if len(source) > LARGEST_SOURCE:
        return None
    try:
        with _PARSING:
            return ast.parse(source, _FILENAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def decoded(content: bytes) -> str:
    """Text that `encoded` turns back into the very same bytes."""
    return content.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def tokens(path: str, text: str) -> list[Token] | None:
    """None for a language that is not known."""
    from pygments.lexers import find_lexer_class_for_filename  # A Python problem needs none.

    lexer = find_lexer_class_for_filename(PurePosixPath(path).name)
    if lexer is None or len(text) > LARGEST_SOURCE:
        return None
    return list(lexer().get_tokens_unprocessed(text if text.endswith("\n") else text + "\n"))


def literal(node: ast.AST) -> int | float | None:
    """The value of a number, with its sign."""
    match node:
        case ast.Constant(int() | float() as value) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(ast.USub(), operand) if (size := literal(operand)) is not None:
            return -size
    return None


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


def without_layout(path: str, text: str) -> str | None:
    """Of a language like C, also without comments. None if the lexer does not follow the text."""
    suffix = PurePosixPath(path).suffix.lower()
    if suffix not in _FREE_FORM | _LINES_MATTER:
        return None
    # Go's comments hold C for cgo, and a backslash can splice lines in the middle of a token.
    if 'import "C"' in text or re.search(r"\\\s*\n|\r(?!\n)", text):
        return None
    form: list[str] = []
    gap, is_directive = "", False
    for _, kind, token in tokens(path, text) or [(0, "Token.Error", "")]:
        name = str(kind)
        if name == "Token.Error":
            return None
        is_comment = name in ("Token.Comment.Single", "Token.Comment.Multiline")
        is_blank = name.startswith("Token.Text") and not token.strip()
        if (is_comment and not _DIRECTIVE.search(token)) or is_blank:
            gap += token
            continue
        was_directive, is_directive = is_directive, name.startswith("Token.Comment")
        if gap and form:
            if "\n" in gap and (suffix in _LINES_MATTER or was_directive):
                form += ["\n"] if form[-1] != "\n" else []
            elif form[-1] != "\n" and (was_directive or _could_join(form[-1][-1], token[:1])):
                form.append(" ")
        form += [token] if token else []
        gap = ""
    return "".join(form) or None


def _could_join(left: str, right: str) -> bool:
    """`a + +b` is not `a ++b`, but `a + b` is `a+b`."""
    if left in _NEVER_JOINS or right in _NEVER_JOINS:
        return False
    kinds = [each.isalnum() or each in "_$@#\"'`\\" for each in (left, right)]
    return kinds[0] == kinds[1] or "." in (left, right)
