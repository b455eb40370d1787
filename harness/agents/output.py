"""Reads what an agent's program printed or wrote, which may be anything."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.files import TooLarge, read_regular


def text_of(path: Path, max_bytes: int = 1 << 28) -> str:
    """Empty unless it is a regular file of that size at most, reached through no link."""
    with suppress(TooLarge):
        return file.text if (file := read_regular(path, max_bytes)) else ""
    return ""


def json_of(path: Path, max_bytes: int = 1 << 28) -> dict[str, Any]:
    """Empty unless the file holds an object."""
    with suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(text_of(path, max_bytes)), dict):
            return content
    return {}


def json_lines(output: str) -> Iterator[dict[str, Any]]:
    for line in output.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                yield json.loads(line)


def tail(text: str, characters: int = 600) -> str:
    """It begins with a whole word: the half of a secret would not be recognised."""
    text = text.strip()
    return text if len(text) <= characters else text[-characters:].split(maxsplit=1)[-1]
