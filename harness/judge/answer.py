"""The candidate as an evaluator meets it under `objective.record`: one answer, and nothing else.

This runs in the evaluator's process. The evaluator gets the answer as JSON gives it back, whether
a program or a file supplied it, so a stored answer cannot score otherwise than it did when found.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any

from harness.errors import Fault
from harness.judge import wire
from harness.judge.candidate import Candidate, Invalid
from harness.judge.wire import Link

_ONE_ANSWER = (
    "under objective.record the score must follow from one answer. Make one candidate.call, or "
    "put all uses of the candidate in one function, and hand that to candidate.answer"
)


class RecordedCandidate(Candidate):
    def __init__(self, judge: Link, limits: dict[str, Any], stored: bytes | None) -> None:
        super().__init__(judge, limits)
        self._stored, self._is_asked, self._is_answering = stored, False, False
        self._most_items = wire.most_items(limits["reply_mb"] * 2**20)
        self._text: bytes | None = None

    def call(self, target: str, /, *args: Any, **kwargs: Any) -> Any:
        def obtain() -> Any:
            return Candidate.call(self, target, *args, **kwargs)

        return obtain() if self._is_answering else self.answer(obtain)

    def answer(self, obtain: Callable[[], Any]) -> Any:
        if self._is_asked:
            raise Fault(_ONE_ANSWER)
        self._is_asked = True
        value = self._parse(self._obtain(obtain) if self._stored is None else self._stored)
        self._text = json.dumps(value).encode()
        self.seconds = 0.0  # A stored answer takes no time, and must not gain by that.
        return value

    def recorded(self) -> bytes:
        """The answer that the evaluator has scored."""
        if self._text is None:
            raise Fault(_ONE_ANSWER)
        return self._text

    def _obtain(self, obtain: Callable[[], Any]) -> bytes:
        self._is_answering = True
        try:
            value = obtain()
        finally:
            self._is_answering = False
        items = 0

        def listed(array: Any) -> Any:
            nonlocal items  # An array of no bytes can still make a billion empty lists.
            items += math.prod(max(1, length) for length in array.shape)
            if items > self._most_items:
                raise self._fail("over", "reply_mb")
            return array.tolist()

        try:
            return json.dumps(value, default=listed).encode()
        except (AttributeError, TypeError, ValueError):
            raise Invalid("the answer must be numbers, strings, lists, arrays or dicts") from None

    def _parse(self, text: bytes) -> Any:
        """Within the limits on a reply, as if the program had returned it."""
        if sum(map(text.count, b",[{")) > self._most_items:
            raise self._fail("over", "reply_mb")
        try:
            value = json.loads(text)
        except ValueError as error:
            raise Invalid(f"the answer is not JSON: {error}") from None
        except RecursionError:
            raise self._fail("over", "reply_depth") from None
        with self._refusing():
            return self.decode(b"".join(wire.encode([value])))[0]

    def request(self, target: str, /, *args: Any, **kwargs: Any) -> Any:
        self._require_answering()
        return super().request(target, *args, **kwargs)

    def connect(self, *args: Any, **kwargs: Any) -> Any:
        self._require_answering()
        return super().connect(*args, **kwargs)

    def _ask(self, *request: object) -> Any:
        if request[0] in ("run", "read"):
            self._require_answering()
        return super()._ask(*request)

    def _require_answering(self) -> None:
        if not self._is_answering:
            raise Fault(_ONE_ANSWER)
