"""The normal form of a file in a language of C's family: no comments, and little layout."""

import re
from pathlib import PurePosixPath

from harness.problem import syntax

_FREE_FORM = {".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".cu", ".cuh", ".rs", ".java", ".cs"}
_LINES_MATTER = {".go", ".js", ".mjs", ".cjs", ".ts"}
# Comments that a compiler reads, or that do not end where they seem to.
_DIRECTIVE = re.compile(r"""^//(go:|line |export |\s*\+build|/\s*<|\s*@ts-)|\\u|\?\?/""")
_NEVER_JOINS = set("()[]{},;")


def knows(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _FREE_FORM | _LINES_MATTER


def normal_form(path: str, text: str) -> str | None:
    """None for any other language, and for text that the lexer does not follow."""
    # Go's comments hold C for cgo, and a backslash can splice lines in the middle of a token.
    if not knows(path) or 'import "C"' in text or re.search(r"\\\s*\n|\r(?!\n)", text):
        return None
    lines_matter = PurePosixPath(path).suffix.lower() in _LINES_MATTER
    form: list[str] = []
    gap, is_directive = "", False
    for _, kind, token in syntax.tokens(path, text) or [(0, "Token.Error", "")]:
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
            if "\n" in gap and (lines_matter or was_directive):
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
