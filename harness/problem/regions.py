"""EVOLVE-BLOCK markers: the regions of a file that may change, and the lines that may not."""

import re
from itertools import zip_longest
from typing import NamedTuple

START, END = "EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END"

_WORD = re.compile(r"EVOLVE-BLOCK-(START|END)\b", re.IGNORECASE | re.ASCII)
# Prose and strings that merely mention a marker lack a comment sign before it, or quote it.
_COMMENT_SIGN = re.compile(r"""(^|[-#/*;%!<{(])$|^(['"]+|@?rem|c|dnl|::|\.\.)$""", re.IGNORECASE)
_ON_ONE_LINE = re.compile(rf"{START} *(\*/|\*\)|-->|\r(?!\n))", re.IGNORECASE)
_QUOTES = ('"', "'", "`")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_BOM = "\ufeff"


class Span(NamedTuple):
    """`text[start:end]`, which is whole lines."""

    start: int
    end: int


class RegionError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line, self.cause = line, cause


def may_have_markers(content: bytes) -> bool:
    """Quick enough for every file of a large seed."""
    return b"evolve-block-" in content.lower() and b"\0" not in content


def marked_spans(text: str) -> list[Span]:
    """What lies between each pair of markers. Raises RegionError if they do not pair up."""
    spans: list[Span] = []
    opened: tuple[int, int] | None = None  # The line of a START, and where its region begins.
    for number, line in enumerate(_LINE.finditer(text) if _WORD.search(text) else (), 1):
        marker = _marker(line[0])
        if _ON_ONE_LINE.search(line[0]) and END in line[0].upper():
            raise RegionError(number, "each EVOLVE-BLOCK marker needs a line of its own")
        if marker == START and opened:
            raise RegionError(number, f"{START} lies inside the region of line {opened[0]}")
        if marker == START:
            opened = number, line.end()
        elif marker == END:
            if not opened:
                raise RegionError(number, f"{END} has no {START} before it")
            spans.append(Span(opened[1], line.start()))
            opened = None
    if opened:
        raise RegionError(opened[0], f"{START} has no {END} after it")
    return spans


def editable_spans(text: str, seed: str) -> list[Span]:
    """Where `text` may change: all of it, unless `seed`, the seed's own file, has markers."""
    return marked_spans(text) if marked_spans(seed) else [Span(0, len(text))]


def graft(text: str, seed: str) -> str:
    """The regions of `text` amid the seed's own protected lines, with the seed's line ends.

    Raises RegionError, with a line of `text`, if it differs from the seed outside the regions.
    """
    if not (seed_spans := marked_spans(seed)):
        return text
    ours, theirs = _protected(seed), _protected(text)
    for (_, wanted), (number, found) in zip_longest(ours, theirs, fillvalue=(0, None)):
        if found != wanted:
            raise RegionError(number or text.count("\n") + 1, _difference(found, wanted))
    pieces, at = [], 0
    for old, new in zip(seed_spans, marked_spans(text)):
        line_end = "\r\n" if seed.endswith("\r\n", 0, old.start) else "\n"
        region = text[new.start : new.end].replace("\r\n", "\n").replace("\n", line_end)
        pieces += [seed[at : old.start], region]
        at = old.end
    return "".join(pieces) + seed[at:]


def _marker(line: str) -> str | None:
    word = _WORD.search(line)
    if not word or _WORD.search(line, word.end()):
        return None
    before = line[: word.start()].removeprefix(_BOM).strip()
    is_quoted = line.startswith(_QUOTES, word.end()) and not before.startswith('"""')
    return word[0].upper() if _COMMENT_SIGN.search(before) and not is_quoted else None


def _protected(text: str) -> list[tuple[int, str]]:
    """The numbered lines outside the regions, markers included, less what editors add or drop."""
    lines, is_inside = [], False
    for number, line in enumerate(_LINE.findall(text.removeprefix(_BOM).rstrip("\r\n")), 1):
        marker = _marker(line)
        if marker or not is_inside:
            lines.append((number, line.removesuffix("\n").removesuffix("\r")))
        is_inside = marker == START if marker else is_inside
    return lines


def _difference(found: str | None, wanted: str | None) -> str:
    if (marker := _marker(found or "")) and marker != _marker(wanted or ""):
        return f"{marker} was moved or copied here"
    if wanted is None:
        return "text was added outside the EVOLVE-BLOCK regions"
    return f"it lies outside the EVOLVE-BLOCK regions, and must stay {wanted[:200]!r}"
