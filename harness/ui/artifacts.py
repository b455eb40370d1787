"""What an evaluator kept for review. Its name and content may both come from a candidate."""

import re
from base64 import b64encode
from pathlib import Path, PurePath
from typing import NamedTuple

from harness.model import shorten
from harness.search.state import Attempt
from harness.store.runs import StoredRun

_PICTURES = {
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
_TEXTS = (".txt", ".log", ".md", ".json", ".csv", ".tsv", ".yaml", ".html", "")
_MAX_PICTURE_BYTES, _MAX_CHARACTERS = 2 << 20, 20_000


class Preview(NamedTuple):
    name: str
    picture: str = ""  # A data URL. In an <img>, an SVG can run no script and load nothing.
    text: str = ""


def previews(run: StoredRun, attempt: Attempt) -> list[Preview]:
    return [_preview(name, content) for name, content in _contents(run, attempt).items()]


def save(run: StoredRun, attempt: Attempt, folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    written: list[str] = []
    for name, content in _contents(run, attempt).items():
        plain = re.sub(r"[^\w.-]+", "_", name)[-60:].lstrip(".-") or "artifact"
        while (folder / plain).exists() and (folder / plain).read_bytes() != content:
            plain = f"{attempt.number}-{plain}"
        (folder / plain).write_bytes(content)
        written.append(str(folder / plain))
    return written


def _contents(run: StoredRun, attempt: Attempt) -> dict[str, bytes]:
    keys = attempt.first.artifacts if attempt.first else {}
    return {name: run.journal.blob(key) for name, key in keys.items()}


def _preview(name: str, content: bytes) -> Preview:
    suffix = PurePath(name).suffix.lower()
    if suffix in _PICTURES and len(content) <= _MAX_PICTURE_BYTES:
        return Preview(name, f"data:{_PICTURES[suffix]};base64,{b64encode(content).decode()}")
    if suffix in _TEXTS:
        return Preview(name, text=shorten(content.decode(errors="replace"), _MAX_CHARACTERS))
    return Preview(name)
