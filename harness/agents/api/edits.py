"""From a model's answer to a program: finds the edits in it, and applies them to the parent."""

import ast
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from textwrap import dedent, indent
from typing import NamedTuple

from harness.model import Changes, File, overlay, shorten
from harness.problem.contents import Problem
from harness.problem.edits import EditRules
from harness.problem.regions import RegionError, Span, marked_spans, may_have_markers
from harness.problem.syntax import is_python, python_tree

_EDITABLE_CHARACTERS, _PROTECTED_CHARACTERS = 400_000, 16_000

_THOUGHT = re.compile(r"\A(?:.*</think(?:ing)?>|\s*<think(?:ing)?>.*)", re.S)
_CANDIDATE = re.compile(r"^(?:#+|\*\*) *Candidate \d+.*\n", re.M | re.I)
_FENCE = re.compile(r"(?P<indent>[ \t]*)(?P<mark>`{3,}|~{3,})(?P<label>[^`]*)")
_SEARCH = re.compile(r"\s*<{4,} *SEARCH\b.*", re.I)
_DIVIDER = re.compile(r"\s*={5,9}\s*")
_REPLACE = re.compile(r"\s*>{4,} *REPLACE\b.*", re.I)
_HUNK = re.compile(r"^@@.*\n", re.M)
_PATH_WORD = re.compile(r"[\w./-]*\w")
_FILE_NAME = re.compile(r"(?:[\w-]{1,60}/){0,8}[\w-]{1,60}\.[A-Za-z]\w{0,9}", re.ASCII)
_NOT_CODE = {"bash", "sh", "shell", "console", "output", "text", "plaintext", "json", "yaml"}

_FILE = "<model>"
_IDENTIFIER = re.compile(r"[^\W\d]\w*")
_BINDING = re.compile(
    r"^(?:(?:async +)?def +(\w+)|class +(\w+)|(\w+) *[=:,]|((?:import|from) .*))", re.M
)
_DEFINES = re.compile(r"^\s*(?:async +def|def|class|return)\b", re.M)
_HEADER = re.compile(r"^([ \t]*)(?:async +)?def +(\w+) *\((?s:.*?)\)[^:\n]*:", re.M)

_MARKER_LINE = re.compile(r"^.*EVOLVE-BLOCK-(?:START|END).*\n", re.M | re.I)
_WORD = re.compile(r"\w+")

warnings.filterwarnings("ignore", module=_FILE)  # A model's code may warn as it is compiled.


class EditError(Exception):
    """Why an answer gives no program. The model is told."""


class Edit(NamedTuple):
    path: str | None
    old: str | None  # None: `new` is a whole file or region.
    new: str
    language: str = ""

    @property
    def is_aside(self) -> bool:
        """Such as a command to run the program with, or its output."""
        return self.path is None and self.language in _NOT_CODE


class Program:
    """The parent, as a model is shown it and edits it."""

    def __init__(self, problem: Problem, rules: EditRules, parent: Changes) -> None:
        self.problem, self.rules, self.parent = problem, rules, parent
        self.files = overlay(problem.seed, parent)
        self.texts = {
            path: file.text.replace("\r\n", "\n")
            for path, file in self.files.items()
            if len(file.content) <= _EDITABLE_CHARACTERS and b"\0" not in file.content
        }
        self.evaluator = problem.files[problem.manifest.evaluator.file].text

    def for_prompt(self) -> dict[str, object]:
        """For the `api` skill."""
        editable = {path: text for path, text in self.texts.items() if self.rules.is_editable(path)}
        protected = {path: text for path, text in self.texts.items() if path not in editable}
        files = _within(editable, _EDITABLE_CHARACTERS)
        is_visible = self.problem.manifest.evaluator.visible
        return {
            "evaluator": is_visible and shorten(self.evaluator.strip(), _PROTECTED_CHARACTERS),
            "protected": _within(protected, _PROTECTED_CHARACTERS),
            "files": files,
            "has_regions": any(map(_has_markers, files.values())),
        }

    def candidates(self, answer: str, most: int, is_cut: bool) -> list[tuple[str, Changes]]:
        """Each with the model's words on it. Raises EditError if there is none."""
        found, errors = [], []
        for words, edits in _proposals(answer, self.texts, most > 1, is_cut)[:most]:
            if not edits and not is_cut and _is_bare_code(answer):
                words, edits = "", [Edit(None, None, f"{answer}\n")]
            try:
                found.append((words, self._changes(edits)))
            except EditError as error:
                errors.append(error)
        if not found:
            raise errors[0]
        return found

    def _changes(self, edits: list[Edit]) -> Changes:
        if not edits:
            raise EditError("the answer holds no code block and no SEARCH/REPLACE block")
        files = []
        for path, text in _Patcher(self.texts, self.rules, self.evaluator).apply(edits).items():
            before = self.files.get(path, File(b""))
            text = text.replace("\n", "\r\n") if b"\r\n" in before.content else text
            files.append((path, File(text.encode(errors="replace"), before.executable)))
        changes = self.rules.apply(self.parent, files)
        if breach := self.rules.violation(changes):
            raise EditError(breach.reason)
        if changes == self.parent:
            raise EditError("the edit leaves the program as it was")
        return changes


def _has_markers(text: str) -> bool:
    return may_have_markers(text.encode(errors="replace"))


def _within(texts: dict[str, str], room: int) -> dict[str, str]:
    """As many whole files as fit: those with regions first, then the smallest."""
    chosen = {}
    for path, text in sorted(
        texts.items(), key=lambda each: (not _has_markers(each[1]), len(each[1]))
    ):
        if len(text) <= room:
            chosen[path] = text.rstrip("\n")
            room -= len(text)
    return dict(sorted(chosen.items()))


# Finding the edits in an answer.


def without_thought(text: str) -> str:
    return _THOUGHT.sub("", text.replace("\r\n", "\n")).strip("\n").rstrip()


def _proposals(
    text: str, paths: Collection[str], several: bool, is_cut: bool
) -> list[tuple[str, list[Edit]]]:
    parts = _CANDIDATE.split(text) if several else [text]
    found = [_proposal(part, paths, is_cut and part is parts[-1]) for part in parts]
    return [(words, edits) for words, edits in found if edits] or found[-1:]


def _proposal(text: str, paths: Collection[str], is_cut: bool) -> tuple[str, list[Edit]]:
    """The model's words, and its edits."""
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
    return "\n".join(prose), edits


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
    words = [each.removeprefix("./") for each in _PATH_WORD.findall(line[:300])]
    if known_only and len(words) > 2:
        return None
    if known := [each for each in words if each in paths]:
        return str(known[-1])
    is_name = not known_only and len(words) == 1 and _FILE_NAME.fullmatch(words[0])
    return words[0] if is_name else None


# Applying edits to files.


class _Patcher:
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
            if is_python(path) and (error := syntax_error(text)):
                raise EditError(f"{path} does not parse: {error}")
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
            raise EditError(f"{path}, {error}") from None

    def _likeliest(self, code: str) -> str:
        if len(paths := self._editable()) == 1:
            return paths[0]
        if not paths:
            raise EditError("the code block does not name its file")
        marked = [path for path in paths if _MARKER_LINE.search(self.texts[path])]
        return max(marked or paths, key=lambda path: _likeness(code, self.texts[path]))

    def _replace(self, edit: Edit) -> None:
        old, new = edit.old or "", edit.new
        if not old.strip():
            if not edit.path or edit.path in self.texts:
                raise EditError("a SEARCH text is empty")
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
            raise EditError(f"a SEARCH text {how} in {', '.join(paths[:5])}: {old.strip()[:200]!r}")
        path, span, text = found[0]
        self.texts[path] = self.texts[path][: span.start] + text + self.texts[path][span.end :]
        return None

    def _rewrite(self, path: str, codes: list[str]) -> None:
        if path not in self.texts and self._is_vacant(path) and self.rules.takes_new(path):
            self.texts[path] = codes[-1]
            return
        if path not in self.texts or not (count := len(self._spans(path))):
            raise EditError(f"{path} may not be changed")
        if is_python(path):
            codes = _without_examples(codes)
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
        fits = {
            span: (_functions_in_common(code, old), _likeness(code, old))
            for span, old in olds.items()
        }
        best = max(fits, key=fits.__getitem__)
        as_a_whole = 0 if is_python(path) else _likeness(code, self.texts[path])
        is_whole_file = as_a_whole > max(0.5, fits[best][1])
        if is_whole_file or sum(each > 0 for each, _ in fits.values()) > 1:
            raise EditError(
                f"{path} has {len(olds)} regions, so each needs a code block of its own"
            )
        return best

    def _fill(self, path: str, span: Span, code: str) -> None:
        text = self.texts[path]
        head, old, tail = text[: span.start], text[span.start : span.end], text[span.end :]
        code = _without_surroundings(code, head, tail)
        if is_python(path):
            others = [each for name, each in self.texts.items() if name != path]
            code = _fitted(code, head, old, tail, [self.evaluator, *others])
        self.texts[path] = head + code + tail


def _matches(text: str, old: str, new: str) -> list[tuple[Span, str]]:
    """Whole lines exactly; else whole lines at any indentation; else part of a line."""
    if exact := [Span(*each.span()) for each in _whole_lines(re.escape(old[:-1]), text)]:
        return [(span, new) for span in exact]
    rows = [re.escape(row.strip()) for row in old.split("\n") if row.strip()]
    pattern = r"([ \t]*)" + r"[ \t]*\n\s*".join(rows) + r"[ \t]*"
    theirs = _indentation(old)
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
    if not _has_markers(code):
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


# Fitting Python code into its place.


def syntax_error(text: str) -> str | None:
    try:
        compile(text, _FILE, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return None


def _is_bare_code(text: str) -> bool:
    """Whether an answer with no fences is a program, or the body of a function."""
    forms = (dedent(text), f"def f():\n{indent(dedent(text), ' ')}")
    return bool(_DEFINES.search(text)) and not all(map(syntax_error, forms))


def _without_examples(codes: list[str]) -> list[str]:
    defining = [each for each in codes if _DEFINES.search(each)]
    return defining or [max(codes, key=len)]


def _functions_in_common(code: str, old: str) -> int:
    """Positive if `code` defines functions that `old` does; negative if it only calls them."""
    ours, theirs = ({each[2] for each in _HEADER.finditer(text)} for text in (code, old))
    return len(ours & theirs - {"__init__"}) or -len(theirs.intersection(_IDENTIFIER.findall(code)))


def _indentation(text: str) -> str:
    first = next((row for row in text.split("\n") if row.strip()), "")
    return first[: len(first) - len(first.lstrip())]


def _fitted(code: str, head: str, old: str, tail: str, users: list[str]) -> str:
    """What to put in place of `old`. `users` are the texts that may call into the file."""
    for form in _indented_forms(code, head, old, [tail, *users]):
        if syntax_error(head + form + tail) is None:
            return form if _indentation(old) else _completed(form, old, [head, tail, *users])
    return code


def _indented_forms(code: str, head: str, old: str, users: list[str]) -> Iterator[str]:
    if not (_indentation(old) or _indentation(code)):
        yield code
    first, _, rest = code.lstrip("\n").partition("\n")
    # The first line often loses its indentation, or alone has some.
    bodies = [dedent(code), f"{first.strip()}\n{dedent(rest)}", f"{first.strip()}\n{rest}"]
    bodies.append(dedent(code.expandtabs(4)))
    own = _HEADER.search(bodies[0])
    if _indentation(old) and own and f"def {own[2]}(" in head and not _HEADER.search(old):
        # The region is a function's body, and the model sent the function.
        before, body = bodies[0][: own.start()], bodies[0][own.end() :].lstrip(" ")
        bodies.insert(0, before + dedent(body.lstrip("\n")))
    yield from (indent(each, _indentation(old)) for each in bodies)
    headers = [each for each in _HEADER.finditer(old) if each[1] == _indentation(old)]
    called = [each for each in headers if any(each[2] in text for text in users)]
    for header in (called or headers)[-1:]:
        yield from (f"{header[0]}\n{indent(each, header[1] + '    ')}" for each in bodies)


def _completed(new: str, old: str, users: list[str]) -> str:
    """Adds the imports and definitions of `old` that are left out of `new` but still used."""
    if _bindings(old) <= _bindings(new):
        return new
    old_tree, new_tree = python_tree(old), python_tree(new)
    if not (old_tree and new_tree):  # The region is only a part of a statement.
        return new
    before, after = old_tree.body, new_tree.body
    bound = {name for each in after for name in _bound(each)}
    used = _used(after) | {word for text in users for word in _IDENTIFIER.findall(text)}
    kept: list[ast.stmt] = []
    while more := [each for each in before if each not in kept and (_bound(each) - bound) & used]:
        kept += more
        used |= _used(more)
    rows, early, late = old.split("\n"), "", ""
    for each in sorted(kept, key=before.index):
        start = min(node.lineno for node in (each, *getattr(each, "decorator_list", ())))
        text = "\n".join(rows[start - 1 : each.end_lineno]) + "\n"
        if not isinstance(each, ast.FunctionDef) and (late or _used([each]) & bound):
            late += f"\n{text}"
        else:
            early += f"\n{text}\n" if isinstance(each, ast.FunctionDef | ast.ClassDef) else text
    whole = (early + new + late).lstrip("\n")
    return new if syntax_error(whole) else whole


def _bindings(text: str) -> set[str]:
    return {"".join(each) for each in _BINDING.findall(text)}


def _bound(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {statement.name}
        case ast.Import() | ast.ImportFrom():
            return {(each.asname or each.name).partition(".")[0] for each in statement.names}
    names = (each for each in ast.walk(statement) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Store)}


def _used(statements: Iterable[ast.stmt]) -> set[str]:
    nodes = (node for each in statements for node in ast.walk(each))
    return {
        each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)
    }
