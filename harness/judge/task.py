"""What an evaluator is told, and how it answers besides the score."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_MAX_NOTES, _MAX_NOTE_CHARACTERS = 20, 2000
_MAX_ARTIFACTS, _MAX_ARTIFACT_BYTES = 20, 10 << 20


class Invalid(Exception):
    """Raise this when the candidate's answer breaks the rules. Agents read the message."""


@dataclass
class Task:
    params: dict[str, Any]
    split: str
    seed: int
    hidden: Path
    notes: list[str] = field(default_factory=list)
    artifacts: dict[str, bytes] = field(default_factory=dict)

    def note(self, text: str) -> None:
        """Feedback for the next agent. Only notes of the `train` split reach it."""
        if len(self.notes) < _MAX_NOTES:
            self.notes.append(str(text)[:_MAX_NOTE_CHARACTERS])

    def artifact(self, name: str, content: str | bytes) -> None:
        """A file for the user to review, such as an SVG."""
        data = content.encode() if isinstance(content, str) else bytes(content)
        if len(data) > _MAX_ARTIFACT_BYTES or len(self.artifacts) >= _MAX_ARTIFACTS:
            raise ValueError(f"artifact {name}: at most {_MAX_ARTIFACTS} of 10 MB each are kept")
        self.artifacts[str(name)] = data
