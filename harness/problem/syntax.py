"""Reads source without running it: as a Python tree, or as the tokens of another language."""

import ast
import threading
import warnings
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

LARGEST_SOURCE = 300_000  # Bytes. A larger file is compared as it stands.
Token = tuple[int, Any, str]  # Its offset, its Pygments type, and its text.

_FILENAME = "<candidate>"
_PARSING = threading.Lock()  # Before 3.11.9, two threads that parse at once can fail each other.
warnings.filterwarnings("ignore", module=_FILENAME)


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
    lexer = _lexer(PurePosixPath(path).name)
    if lexer is None or len(text) > LARGEST_SOURCE:
        return None
    return list(lexer.get_tokens_unprocessed(text if text.endswith("\n") else text + "\n"))


@lru_cache(maxsize=256)
def _lexer(name: str) -> Any:
    from pygments.lexers import find_lexer_class_for_filename

    found = find_lexer_class_for_filename(name)
    return found and found()
