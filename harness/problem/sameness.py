"""When two programs count as one, and how long a program is.

A missed duplicate costs one evaluation, and a false one loses a session's work. So wherever a
program or its evaluator might look at the source, more of the source counts.
"""

import ast
import re
from enum import Flag, auto
from functools import cached_property, lru_cache

from harness.model import Changes, File, Files, digest
from harness.problem import python_form, syntax, token_form
from harness.problem.contents import Problem


class Sees(Flag):
    """What a program may be able to see of itself."""

    DOCSTRINGS = auto()
    NAMES = auto()
    TEXT = auto()


_PYTHON_SIGNS = {
    Sees.DOCSTRINGS: "__doc__ getdoc help doctest pydoc ply sly docopt fire dspy",
    Sees.NAMES: """locals vars dir eval exec query numexpr patsy statsmodels NameError
        UnboundLocalError __annotations__ __closure__""",
    Sees.TEXT: """__file__ __loader__ __spec__ __code__ __traceback__ __firstlineno__ inspect
        linecache traceback dis _getframe f_locals f_back gi_frame gi_code tb_frame exc_info
        settrace setprofile Cython pyximport""",
}
_PYTHON_WORDS = {word: sees for sees, words in _PYTHON_SIGNS.items() for word in words.split()}
_ANY_PYTHON_SIGN = re.compile(
    rf"\b({'|'.join(_PYTHON_WORDS)}|open|read_text|read_bytes)\b".encode()
)
_PYTHON_DIRECTIVE = re.compile(rb"(?m)\A#!.*|^# /// (?s:.*?)^# ///")
_OTHER_SIGNS = re.compile(
    rb"__LINE__|__FILE__|__builtin_LINE|source_location|#\s*define.*#|#\s*embed|incbin"
    rb"|\b(line|column|stringify|include_str|include_bytes)!|Location::|runtime\.Caller|go:embed"
    rb"|StackTrace|CallerLineNumber|\.stack\b|__filename|import\.meta"
)
_SCRIPT_SIGNS = re.compile(rb"toString|String\(")  # In JavaScript they give a function's source.
_EVALUATOR_SIGNS = re.compile(
    rb"\.read\(\s*[^\s)]|open\([^)]*\.py|__doc__|__code__|getsource"
    rb"|[\"' ;|/](wc|cat|grep|stat|du|gzip|xz|awk|sed|cloc|ruff|mypy|pylint|flake8|radon)[\"' ]"
)


class Sameness:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._seed = problem, problem.seed

    def fingerprint(self, changes: Changes) -> str:
        """Equal only for programs that cannot behave differently. The seed's is empty."""
        sees = self._fixed_sight
        for path, file in changes.items():
            if file and Sees.TEXT not in sees:
                sees |= _sight(path, file.content)
        parts = [
            (path, form)
            for path, file in sorted(changes.items())
            if (form := _form(path, file, sees)) != _form(path, self._seed.get(path), sees)
        ]
        return digest(repr((sees.value, parts)).encode())[:32] if parts else ""

    @cached_property
    def _fixed_sight(self) -> Sees:
        manifest = self._problem.manifest
        # An evaluator that is not isolated is handed the program's files.
        is_read = not manifest.evaluator.isolated or any(
            _EVALUATOR_SIGNS.search(file.content)
            for path, file in self._problem.files.items()
            if syntax.is_python(path) and not path.startswith("agents/")
        )
        if is_read or manifest.search.duplicates == "bytes":
            return Sees.TEXT
        sees = Sees(0)
        for path, file in self._seed.items():
            if Sees.TEXT not in sees:
                sees |= _sight(path, file.content)
        return sees


def growth(seed: Files, changes: Changes) -> int:
    """How much longer than the seed the program is."""
    added = sum(len(file.content) for file in changes.values() if file)
    return added - sum(len(seed[path].content) for path in changes if path in seed)


def _sight(path: str, content: bytes) -> Sees:
    if not syntax.is_python(path):
        is_script = path.endswith(("js", ".ts")) and _SCRIPT_SIGNS.search(content)
        is_code = token_form.knows(path) and (is_script or _OTHER_SIGNS.search(content))
        return Sees.TEXT if is_code else Sees(0)
    if content.isascii() and not _ANY_PYTHON_SIGN.search(content):
        return Sees(0)
    if (tree := syntax.python_tree(content)) is None:
        return Sees.TEXT
    words: set[str] = set()
    for node in ast.walk(tree):
        for _, value in ast.iter_fields(node):
            # Of strings, only a bare name (for getattr) or a file's can lead to the source.
            if isinstance(value, str) and len(value.split()) == 1:
                words.update(re.split("[./]", value))
    opens_source = words & {"py", "argv"} and words & {"open", "read_text", "read_bytes"}
    sees = Sees.TEXT if opens_source else Sees(0)
    for word in words & _PYTHON_WORDS.keys():
        sees |= _PYTHON_WORDS[word]
    return sees


def _form(path: str, file: File | None, sees: Sees) -> tuple[str, bool] | None:
    if file is None:
        return None
    is_plain = Sees.TEXT in sees or len(file.content) > syntax.LARGEST_SOURCE
    form = None if is_plain else _normal_form(path, file.content, sees)
    return form or digest(file.content), file.executable


@lru_cache(maxsize=64)  # The seed's files come up for every attempt.
def _normal_form(path: str, content: bytes, sees: Sees) -> str | None:
    if not syntax.is_python(path):
        tokens = token_form.normal_form(path, syntax.decoded(content))
        return tokens and "tokens " + digest(syntax.encoded(tokens))
    if (tree := syntax.python_tree(content)) is None:
        return None
    try:
        if Sees.DOCSTRINGS not in sees:
            python_form.without_docstrings(tree)
        if Sees.NAMES not in sees:
            python_form.without_local_names(tree)
        form = ast.dump(tree), _PYTHON_DIRECTIVE.findall(content)
    except (RecursionError, ValueError):  # Too deep, or an integer too long to print.
        return None
    return "tree " + digest(ascii(form).encode())
