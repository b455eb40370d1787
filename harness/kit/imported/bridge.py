"""Passes a stand-in's requests to the sandboxed candidate. This runs in the evaluator's process."""

from __future__ import annotations

import ast
import os
import pickle
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.judge.candidate import Candidate, CandidateError
from harness.kit.imported import stand_in
from harness.kit.imported.tools import PROGRAM

_LOADERS = ("importlib", "runpy", "zipimport", "tokenize")  # The last is for tracebacks.


class Bridge:
    def __init__(self, candidate: Candidate, program: str, seed: bytes) -> None:
        self.candidate, self.program = candidate, program
        self.raised: CandidateError | None = None
        self.was_read = False  # A rule about the source would be applied to the stand-in's.
        self._turn = threading.Lock()
        self._folder = Path(tempfile.mkdtemp())
        self.stand_in = self._folder / f"{PROGRAM}.py"
        classes = [node.name for node in ast.parse(seed).body if isinstance(node, ast.ClassDef)]
        # By its path: a child may be another Python, which cannot import this package.
        self.stand_in.write_text(
            "import runpy as __runpy, sys as __sys\n"
            f"__module = __sys.modules.get({stand_in.__name__!r})\n"
            f"__names = vars(__module) if __module else __runpy.run_path({stand_in.__file__!r})\n"
            f"__names['fill'](globals(), {str(self._folder)!r}, {program!r}, {classes!r})\n"
        )
        stand_in.BRIDGES[str(self._folder)] = os.getpid(), self._answer
        sys.addaudithook(self._watch)
        os.mkfifo(self._folder / stand_in.BELL)
        threading.Thread(target=self._listen, daemon=True).start()

    def _watch(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and str(arguments[0]) == str(self.stand_in):
            caller = sys._getframe(1).f_globals.get("__name__", "")
            self.was_read |= not any(name in caller for name in _LOADERS)

    def _answer(self, request: str, *arguments: Any) -> Any:
        with self._turn:
            if request == "run":
                done = self.candidate.run(["python", self.program, *arguments[0]], arguments[1])
                return done.stdout, done.stderr, done.returncode
            try:
                return self.candidate.call(f"{__package__}.hosting:{request}", *arguments)
            except CandidateError as error:
                self.raised = error
                raise
            except Exception:  # After the evaluator's alarm, the late answer would be the next one.
                self.candidate.restart()
                raise

    def _listen(self) -> None:
        # Open for writing too, so that it does not end with each caller.
        with open(os.open(self._folder / stand_in.BELL, os.O_RDWR)) as bell:
            for line in bell:
                place = self._folder / line.strip()
                threading.Thread(target=self._serve, args=[place], daemon=True).start()

    def _serve(self, place: Path) -> None:
        try:
            reply = False, self._answer(*pickle.loads((place / "request").read_bytes()))
        except Exception as error:
            reply = True, str(error)
        with suppress(OSError):
            (place / "reply").write_bytes(pickle.dumps(reply))
