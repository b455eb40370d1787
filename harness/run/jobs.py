"""What the driver and its workers hand each other. Plain data, so a worker can be anywhere."""

from dataclasses import dataclass
from typing import NamedTuple

from harness.agents.session import Brief
from harness.events import Measured, SessionEnded, SessionInterrupted
from harness.model import Blobs, Changes, Scoring


@dataclass(frozen=True)
class SessionJob:
    key: int  # The attempt.
    brief: Brief


@dataclass(frozen=True)
class ScoringJob:
    key: Scoring
    changes: Changes


Job = SessionJob | ScoringJob


class Result(NamedTuple):
    event: SessionEnded | SessionInterrupted | Measured
    blobs: Blobs
