"""Reads what an agent printed or wrote, which may be anything, and the user's settings for it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from harness.errors import UserError
from harness.files import TooLarge, read_regular, user_text

Json = dict[str, Any]
# What is raised in reading JSON that has another shape than was expected.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
RECORD_BYTES = 32 << 20  # Of a conversation.
_STRING = r'("(?:\\.|[^"\\])*")'
# As a terminal gets them, and as JSON spells them.
_COLOUR = re.compile(r"(?:\x1b|(?<!\\)\\u001[bB])(?:\[[0-9;?]*[A-Za-z]|\(B)")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export +)?(\w+) *= *(?:"([^"]*)"|'([^']*)'|(.*?)(?: +#.*)?\s*$)""", re.M
)


def text_of(path: Path, max_bytes: int = 1 << 28) -> str:
    """Empty unless it is a regular file of that size at most, reached through no link."""
    with suppress(TooLarge):
        return file.text if (file := read_regular(path, max_bytes)) else ""
    return ""


def json_object(text: str | bytes) -> Json:
    """Empty unless the text holds an object."""
    with suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(text), dict):
            return content
    return {}


def json_of(path: Path, max_bytes: int = 1 << 28) -> Json:
    return json_object(text_of(path, max_bytes))


def event_in(line: str) -> Json:
    """Empty unless the line is a CLI's event. Those are never indented."""
    return json_object(line) if line.startswith("{") else {}


def json_lines(output: str) -> Iterator[Json]:
    return filter(None, map(event_in, output.split("\n")))


def without_colours(output: str) -> str:
    return _COLOUR.sub("", output)


def latest_events(home: Path, pattern: str) -> list[Json]:
    """The lines of the last JSONL file to be written, of those that match."""
    with suppress(OSError):
        if paths := sorted(home.glob(pattern), key=lambda each: each.lstat().st_mtime_ns):
            return list(json_lines(text_of(paths[-1], RECORD_BYTES)))
    return []


def as_lines(events: Iterable[object]) -> str:
    return "".join(f"{json.dumps(each)}\n" for each in events)


def commented_json(text: str) -> Any:
    for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):
        text = re.sub(f"{_STRING}|{extra}", lambda found: found[1] or "", text, flags=re.S)
    return json.loads(text.strip() or "{}")


def settings_in(path: Path, parse: Callable[[str], Any] = commented_json) -> Json:
    """A broken file is an error: to go on without it might bill someone else."""
    with suppress(ValueError, yaml.YAMLError):
        if isinstance(settings := parse(user_text(path)) or {}, dict):
            return settings
    raise UserError(path, "these settings cannot be read, and they say who pays", "Correct them")


def dotenv(path: Path) -> dict[str, str]:
    return {name: "".join(value) for name, *value in _ASSIGNMENT.findall(user_text(path))}


def part(settings: object, *names: str) -> Json:
    """The mapping under these keys, or an empty one."""
    for name in names:
        settings = settings.get(name) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def without(settings: Json, *names: str) -> Json:
    return {name: value for name, value in settings.items() if name not in names}


def merged(*layers: Json) -> Json:
    whole: Json = {}
    for layer in layers:
        for name, each in layer.items():
            whole[name] = merged(part(whole, name), each) if isinstance(each, dict) else each
    return whole


def tail(text: str, characters: int = 600) -> str:
    """It begins with a whole word: the half of a secret would not be recognised."""
    text = text.strip()
    return text if len(text) <= characters else text[-characters:].split(maxsplit=1)[-1]
