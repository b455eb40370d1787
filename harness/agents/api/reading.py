"""Finds the edits in a model's answer."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

_THOUGHT = re.compile(r"\A(?:.*</think(?:ing)?>|\s*<think(?:ing)?>.*)", re.S)
_CANDIDATE = re.compile(r"^(?:#+|\*\*) *Candidate \d+.*\n", re.M | re.I)
_FENCE = re.compile(r"(?P<indent>[ \t]*)(?P<mark>`{3,}|~{3,})(?P<label>[^`]*)")
_SEARCH = re.compile(r"\s*<{4,} *SEARCH\b.*", re.I)
_DIVIDER = re.compile(r"\s*={5,9}\s*")
_REPLACE = re.compile(r"\s*>{4,} *REPLACE\b.*", re.I)
_HUNK = re.compile(r"^@@.*\n", re.M)
_WORD = re.compile(r"[\w./-]*\w")
_FILE_NAME = re.compile(r"(?:[\w-]{1,60}/){0,8}[\w-]{1,60}\.[A-Za-z]\w{0,9}", re.ASCII)
_NOT_CODE = {"bash", "sh", "shell", "console", "output", "text", "plaintext", "json", "yaml"}


class Edit(NamedTuple):
    path: str | None
    old: str | None  # None: `new` is a whole file or region.
    new: str
    language: str = ""

    @property
    def is_aside(self) -> bool:
        """Such as a command to run the program with, or its output."""
        return self.path is None and self.language in _NOT_CODE


class Proposal(NamedTuple):
    words: str
    edits: list[Edit]


def without_thought(text: str) -> str:
    return _THOUGHT.sub("", text.replace("\r\n", "\n")).strip("\n").rstrip()


def proposals(text: str, paths: Collection[str], several: bool, is_cut: bool) -> list[Proposal]:
    parts = _CANDIDATE.split(text) if several else [text]
    found = [_proposal(part, paths, is_cut and part is parts[-1]) for part in parts]
    return [each for each in found if each.edits] or found[-1:]


def _proposal(text: str, paths: Collection[str], is_cut: bool) -> Proposal:
    prose: list[str] = []
    edits: list[Edit] = []
    lines, path = iter(text.split("\n")), None
    for line in lines:
        if _SEARCH.fullmatch(line):
            edits += _replacement(lines, path)
        elif fence := _FENCE.fullmatch(line):
            body, is_closed = _fenced(lines, fence["mark"], fence["indent"])
            path = _named(fence["label"], paths) or _named("".join(body[:1]), paths, True) or path
            if any(map(_SEARCH.fullmatch, body)):
                edits += _replacements(iter(body), path, paths)
            elif is_closed or not is_cut:
                edits += _block(body, path, fence["label"].strip().lower(), paths)
        elif line.strip():
            prose.append(line)
            path = _named(line, paths)
    return Proposal("\n".join(prose), edits)


def _fenced(lines: Iterator[str], mark: str, indent: str) -> tuple[list[str], bool]:
    body: list[str] = []
    for line in lines:
        if 0 <= line.find(mark) <= len(indent) + 3 and not line.strip(f"{mark} \t"):
            return body, True
        body.append(line.removeprefix(indent))
    return body, False


def _replacements(lines: Iterator[str], path: str | None, paths: Collection[str]) -> Iterator[Edit]:
    for line in lines:
        if _SEARCH.fullmatch(line):
            yield from _replacement(lines, path)
        else:
            path = _named(line, paths) or path


def _replacement(lines: Iterator[str], path: str | None) -> Iterator[Edit]:
    sides = [""]
    for line in lines:
        if _REPLACE.fullmatch(line):
            yield Edit(path, sides[0], "".join(sides[1:]))
            return
        if len(sides) == 1 and _DIVIDER.fullmatch(line):
            sides.append("")
        else:
            sides[-1] += f"{line}\n"


def _block(body: list[str], path: str | None, label: str, paths: Collection[str]) -> Iterator[Edit]:
    if body and body[0].strip() == path:
        body = body[1:]
    text = "".join(f"{line}\n" for line in body)
    if label != "diff" and not text.startswith(("--- ", "diff --git", "@@ ")):
        yield from [Edit(path, None, text, label)] if text.strip() else []
        return
    for section in re.split(
        r"^(?:diff --git.*\n(?:index.*\n)?)?--- .*\n(?=\+\+\+ )", text, flags=re.M
    ):
        if section.startswith("+++ "):
            header, _, section = section.partition("\n")
            path = _named(header[4:].removeprefix("b/"), paths)
        for hunk in filter(str.strip, _HUNK.split(section)):
            rows = hunk.removesuffix("\n").split("\n")
            old, new = (
                "".join(f"{row[1:]}\n" for row in rows if not row.startswith((sign, "\\")))
                for sign in "+-"
            )
            yield Edit(path, old, new)


def _named(line: str, paths: Collection[str], known_only: bool = False) -> str | None:
    """A known file that the line mentions, or a new one whose name is all that the line says."""
    words = [each.removeprefix("./") for each in _WORD.findall(line[:300])]
    if known_only and len(words) > 2:
        return None
    if known := [each for each in words if each in paths]:
        return str(known[-1])
    is_name = not known_only and len(words) == 1 and _FILE_NAME.fullmatch(words[0])
    return words[0] if is_name else None
