"""Scores programs on train for a session that is still at work."""

import threading

from harness.judge.judge import Judge
from harness.model import Changes, Verdict


class Meter:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._one_at_a_time = threading.Lock()

    def measure(self, changes: Changes) -> Verdict:
        with self._one_at_a_time:
            return self._judge.score(changes, "train", {})
