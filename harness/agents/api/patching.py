"""Applies a model's edits to a program's text."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from textwrap import dedent, indent

from harness.agents.api import python
from harness.agents.api.reading import Edit
from harness.problem.edits import EditRules
from harness.problem.regions import RegionError, Span, marked_spans
from harness.problem.syntax import is_python

_MARKER_LINE = re.compile(r"^.*EVOLVE-BLOCK-(?:START|END).*\n", re.M | re.I)
_WORD = re.compile(r"\w+")


class Misfit(Exception):
    """Why an answer gives no program. The model is told."""


class Patcher:
    def __init__(self, texts: dict[str, str], rules: EditRules, evaluator: str) -> None:
        self.texts, self.rules, self.evaluator = dict(texts), rules, evaluator
        self._before = texts

    def apply(self, edits: Sequence[Edit]) -> dict[str, str]:
        """Gives the files that changed."""
        patches = [each for each in edits if each.old is not None]
        for edit in patches:
            self._replace(edit)
        # Beside patches, a block with no file's name only illustrates them.
        blocks = [each for each in edits if each.old is None and (each.path or not patches)]
        by_path: dict[str, list[str]] = {}
        for edit in [each for each in blocks if not each.is_aside] or blocks:
            path = edit.path if self._is_meant(edit.path, edits) else None
            by_path.setdefault(path or self._likeliest(edit.new), []).append(edit.new)
        for path, codes in by_path.items():
            self._rewrite(path, codes)
        changed = {
            path: text for path, text in self.texts.items() if text != self._before.get(path)
        }
        for path, text in changed.items():
            if is_python(path) and (error := python.syntax_error(text)):
                raise Misfit(f"{path} does not parse: {error}")
        return changed

    def _is_meant(self, path: str | None, edits: Sequence[Edit]) -> bool:
        """A new file that nothing else mentions is a name that the model made up for an old one."""
        if path is None or path in self.texts or not self._editable():
            return True
        others = (each.new for each in edits if each.path != path)
        stem = PurePosixPath(path).stem
        return any(stem in _WORD.findall(each) for each in (self.evaluator, *others))

    def _is_vacant(self, path: str) -> bool:
        taken = (f"{each}/" for each in (*self.texts, *self.rules.seed))
        return not any(each.startswith(f"{path}/") or f"{path}/".startswith(each) for each in taken)

    def _editable(self) -> list[str]:
        return [path for path in self.texts if self.rules.is_editable(path)]

    def _spans(self, path: str) -> list[Span]:
        try:
            return self.rules.spans(path, self.texts[path])
        except RegionError as error:
            raise Misfit(f"{path}, {error}") from None

    def _likeliest(self, code: str) -> str:
        if len(paths := self._editable()) == 1:
            return paths[0]
        if not paths:
            raise Misfit("the code block does not name its file")
        marked = [path for path in paths if _MARKER_LINE.search(self.texts[path])]
        return max(marked or paths, key=lambda path: _likeness(code, self.texts[path]))

    def _replace(self, edit: Edit) -> None:
        old, new = edit.old or "", edit.new
        if not old.strip():
            if not edit.path or edit.path in self.texts:
                raise Misfit("a SEARCH text is empty")
            return self._rewrite(edit.path, [new])
        paths = [edit.path] if edit.path in self.texts else self._editable()
        found = [(path, *each) for path in paths for each in _matches(self.texts[path], old, new)]
        if len(found) > 1:
            inside = [
                (path, at, text)
                for path, at, text in found
                if any(span.start <= at.start and at.end <= span.end for span in self._spans(path))
            ]
            found = inside or found
        if len(found) != 1:
            how = f"matches {len(found)} places" if found else "matches nothing"
            raise Misfit(f"a SEARCH text {how} in {', '.join(paths[:5])}: {old.strip()[:200]!r}")
        path, span, text = found[0]
        self.texts[path] = self.texts[path][: span.start] + text + self.texts[path][span.end :]
        return None

    def _rewrite(self, path: str, codes: list[str]) -> None:
        if path not in self.texts and self._is_vacant(path) and self.rules.takes_new(path):
            self.texts[path] = codes[-1]
            return
        if path not in self.texts or not (count := len(self._spans(path))):
            raise Misfit(f"{path} may not be changed")
        if is_python(path):
            codes = python.without_examples(codes)
        regions = [region for code in codes for region in _regions(code)]
        if count > 1 and len(regions) == count:
            for index, code in enumerate(regions):
                self._fill(path, self._spans(path)[index], code)
            return
        if count == 1 and not is_python(path):
            regions = [max(reversed(regions), key=len)]
        for code in regions:
            self._fill(path, self._likeliest_span(path, code), code)

    def _likeliest_span(self, path: str, code: str) -> Span:
        olds = {span: self.texts[path][span.start : span.end] for span in self._spans(path)}
        if len(olds) == 1:
            return next(iter(olds))
        fits = {span: (python.claim(code, old), _likeness(code, old)) for span, old in olds.items()}
        best = max(fits, key=fits.__getitem__)
        as_a_whole = 0 if is_python(path) else _likeness(code, self.texts[path])
        is_whole_file = as_a_whole > max(0.5, fits[best][1])
        if is_whole_file or sum(claim > 0 for claim, _ in fits.values()) > 1:
            raise Misfit(f"{path} has {len(olds)} regions, so each needs a code block of its own")
        return best

    def _fill(self, path: str, span: Span, code: str) -> None:
        text = self.texts[path]
        head, old, tail = text[: span.start], text[span.start : span.end], text[span.end :]
        code = _without_surroundings(code, head, tail)
        if is_python(path):
            others = [each for name, each in self.texts.items() if name != path]
            code = python.fit(code, head, old, tail, [self.evaluator, *others])
        self.texts[path] = head + code + tail


def _matches(text: str, old: str, new: str) -> list[tuple[Span, str]]:
    """Whole lines exactly; else whole lines at any indentation; else part of a line."""
    if exact := [Span(*each.span()) for each in _whole_lines(re.escape(old[:-1]), text)]:
        return [(span, new) for span in exact]
    rows = [re.escape(row.strip()) for row in old.split("\n") if row.strip()]
    pattern = r"([ \t]*)" + r"[ \t]*\n\s*".join(rows) + r"[ \t]*"
    theirs = python.margin(old)
    loose = [
        (Span(*each.span()), _shifted(new, theirs, each[1])) for each in _whole_lines(pattern, text)
    ]
    parts = re.finditer(re.escape(old.strip()), text)
    return loose or [(Span(*each.span()), new.strip()) for each in parts]


def _whole_lines(pattern: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(rf"^{pattern}(?:\n|\Z)", text, re.M)


def _shifted(text: str, before: str, after: str) -> str:
    if after.startswith(before):
        return indent(text, after[len(before) :])
    return indent(dedent(text), after)


def _regions(code: str) -> list[str]:
    if "evolve-block" not in code.lower():
        return [code]
    try:
        spans = marked_spans(code)
    except RegionError:
        spans = []
    return [code[start:end] for start, end in spans] or [_MARKER_LINE.sub("", code)]


def _without_surroundings(code: str, head: str, tail: str) -> str:
    """Models send the whole file, less its markers, when they are asked for a region."""
    if not (head or tail):
        return code
    rows = code.splitlines(keepends=True)
    for around in (head.splitlines(), tail.splitlines()[::-1]):
        wanted = [
            row.strip() for row in around if row.strip() and not _MARKER_LINE.match(f"{row}\n")
        ]
        filled = [index for index, row in enumerate(rows) if row.strip()][: len(wanted)]
        # A lone closing brace is as likely to be the region's own.
        is_telling = any(map(_WORD.search, wanted)) or len(rows) < code.count("\n")
        if wanted and is_telling and [rows[index].strip() for index in filled] == wanted:
            rows = rows[filled[-1] + 1 :]
        rows.reverse()
    return "".join(rows)


def _likeness(one: str, other: str) -> float:
    ours, theirs = set(_WORD.findall(one)), set(_WORD.findall(other))
    return len(ours & theirs) / (len(ours | theirs) or 1)
