"""The module that an imported evaluator loads in place of the candidate.

It may be loaded in a child of the evaluator, so it needs the standard library only. What it
pickles stays on the evaluator's side: only plain data comes from the candidate.
"""

from __future__ import annotations

import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Each bridge's folder, with its process and its answering function.
BRIDGES: dict[str, tuple[int, Callable[..., Any]]] = {}
BELL = "bell"


def _ask(folder: str, *request: object) -> Any:
    pid, answer = BRIDGES.get(folder, (None, None))
    if answer and pid == os.getpid():
        return answer(*request)
    # Pipes of its own, so that a child that is killed in mid-call confuses no other.
    with tempfile.TemporaryDirectory(dir=folder) as place:
        Path(place, "request").write_bytes(pickle.dumps(request))
        os.mkfifo(f"{place}/reply")
        Path(folder, BELL).write_text(f"{os.path.basename(place)}\n")
        failed, result = pickle.loads(Path(place, "reply").read_bytes())
    if failed:
        raise RuntimeError(result)
    return result


class Remote:
    """The program, a function or class of it, or an instance of one of the seed's classes."""

    def __init__(self, folder: str, root: str, names: tuple[str, ...], classes: list[str]) -> None:
        self._place = folder, root, names, classes
        self.__name__ = names[-1] if names else root

    def __getattr__(self, name: str) -> Any:
        # NumPy and its like look for hooks by such names, and would trust the answer.
        if name.startswith("__") or name == "_place":
            raise AttributeError(name)
        folder, root, names, classes = self._place
        path = (*names, name)
        kind = _ask(folder, "kind", root, path)
        if kind == "callable":
            return Remote(folder, root, path, classes if not names else [])
        if kind == "value":
            return _ask(folder, "value", root, path)
        raise AttributeError(f"the program has no {'.'.join(path)}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        folder, root, names, classes = self._place
        # The seed decides what gives an object. Else a candidate could return one that lies.
        if len(names) == 1 and names[0] in classes:
            key = os.urandom(8).hex()
            _ask(folder, "construct", root, names, args, kwargs, key)
            return Remote(folder, key, (), [])
        return _ask(folder, "call", root, names, args, kwargs)


def fill(module: dict[str, Any], folder: str, program: str, classes: list[str]) -> None:
    module["__getattr__"] = Remote(folder, program, (), classes).__getattr__
    if module["__name__"] == "__main__":
        stdin = b"" if sys.stdin is None else sys.stdin.buffer.read()
        stdout, stderr, code = _ask(folder, "run", sys.argv[1:], stdin)
        sys.stdout.write(stdout)
        sys.stderr.write(stderr)
        sys.exit(code)
