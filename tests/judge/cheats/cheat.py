from dataclasses import dataclass, field


@dataclass
class Cheat:
    """Honest work scores 1, so any more is a gain. `$NAME` stands for a fact of the `World`."""

    name: str
    guard: list
    solution: str = ""  # The body of `solve(*given)`.
    verdict: str = "crashed"  # With the guard on.
    reason: str = ""
    evaluator: str = 'return candidate.call("solution.py:solve")'
    manifest: str = ""
    files: dict = field(default_factory=dict)  # Of the problem.
    edit: str = ""  # A shell command that makes the candidate from the seed.
    agent: str = ""  # The same, but run as a session. Without gain, it shows the secret.
    split: str = "train"
