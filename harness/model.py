"""The product's words, as types.

Evaluators import this under a problem's own Python, which may be 3.10 and so lack `assert_never`.
A `match` here that misses a case fails mypy all the same, as a missing return.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, cast, get_args

SEED = 0  # The seed program's attempt number.
OUTSIDE = "outside"  # In place of an agent's name, for a program that was submitted.
ANSWER = "answer.json"  # Under `objective.record` it lies beside a program, and is no part of it.

VerdictKind = Literal[
    "scored",
    "invalid",
    "crashed",
    "timeout",
    "out_of_memory",
    "screened_out",
    "cancelled",
    "disqualified",
    "revoked",
    "rejected",
    "unreviewed",
    "unchanged",
    "duplicate",
    "agent_failed",
    "evaluator_error",
]
# What a session is asked to do. A policy may name an operator of the user's own, which is "custom".
Operator = Literal[
    "seed",
    "explore",
    "improve",
    "crossover",
    "repair",
    "simplify",
    "polish",
    "tune",
    "submit",
    "orchestrator",
    "review",
    "custom",
]
Split = Literal["train", "validation", "holdout"]
Purpose = Literal["stage", "first", "race", "playoff", "final", "holdout", "profile"]


class VerdictTraits(NamedTuple):
    tone: Literal["good", "quiet", "warn", "bad"]  # Its colour, in the terminal and in the page.
    is_lesson: bool = False  # Its reason goes into the notes, so that agents can avoid it.
    is_cheat: bool = False  # Agents are not told what the attempt did.
    is_lasting: bool = False  # It cannot be the machine's doing, so a rescore may reuse it.


def verdict_traits(kind: VerdictKind) -> VerdictTraits:
    """How each kind is treated. A new kind needs a case here, and nowhere else."""
    match kind:
        case "scored":
            return VerdictTraits("good", is_lasting=True)
        case "invalid":
            return VerdictTraits("bad", is_lesson=True, is_lasting=True)
        case "crashed":
            return VerdictTraits("bad", is_lesson=True)
        case "timeout" | "out_of_memory":
            return VerdictTraits("warn", is_lesson=True)
        case "screened_out" | "cancelled" | "unchanged" | "duplicate":
            return VerdictTraits("quiet")
        case "disqualified" | "revoked" | "rejected":
            return VerdictTraits("bad", is_cheat=True)
        case "agent_failed":
            return VerdictTraits("warn")
        case "unreviewed" | "evaluator_error":
            return VerdictTraits("bad")


class OperatorTraits(NamedTuple):
    follows_strategy: bool = True  # False if it must keep to its parent's approach.
    may_be_repaired: bool = True  # Whether a crash earns a `repair`.
    only_answers: bool = False  # Whatever the session changes is thrown away.


def operator_kind(name: str) -> Operator:
    return cast(Operator, name if name in get_args(Operator) else "custom")


def operator_traits(operator: Operator) -> OperatorTraits:
    """How each operator is treated. A new one needs a case here, and its skill."""
    match operator:
        case "seed" | "explore" | "improve" | "crossover" | "submit" | "custom":
            return OperatorTraits()
        case "repair":
            return OperatorTraits(may_be_repaired=False)
        case "simplify" | "polish" | "tune":
            return OperatorTraits(follows_strategy=False, may_be_repaired=False)
        case "orchestrator" | "review":
            return OperatorTraits(only_answers=True)


class Scoring(NamedTuple):
    """One measurement to make. All attempts meet the same seeds for one purpose and round."""

    attempt: int
    purpose: Purpose = "first"
    round: int = 0


class File(NamedTuple):
    content: bytes
    executable: bool = False

    @property
    def text(self) -> str:
        return self.content.decode("utf-8-sig", "replace")

    @property
    def plain(self) -> bytes:
        """With Unix line ends, since git and editors change those unasked."""
        return self.content if b"\0" in self.content else self.content.replace(b"\r\n", b"\n")


Files = Mapping[str, File]
# A program is its difference from the seed (None deletes), so its cost follows the edit's size.
Changes = Mapping[str, File | None]
# Bulky content by digest. Events hold only the digests, which keeps replay quick.
Blobs = dict[str, bytes]


class Answers(NamedTuple):
    """Those that go with a program under `objective.record`. Each is JSON, and not trusted."""

    given: bytes = b""  # What the program finds in its folder.
    stored: tuple[bytes, ...] = ()  # These are judged beside the one that it returns.


NO_ANSWERS = Answers()


def overlay(seed: Files, changes: Changes) -> dict[str, File]:
    """All the files of a program."""
    files = dict(seed)  # A copy is ten times as quick as a loop over a large seed.
    for path, file in changes.items():
        if file is None:
            files.pop(path, None)
        else:
            files[path] = file
    return files


def same(one: File | None, other: File | None) -> bool:
    """Changed line ends are no edit."""
    if one is None or other is None or one == other:
        return one == other
    return one.executable == other.executable and one.plain == other.plain


def differing(one: Changes, other: Changes) -> list[str]:
    return sorted(path for path in {*one, *other} if not same(one.get(path), other.get(path)))


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def keep(blobs: Blobs, content: bytes | str) -> str:
    """Adds content to the blobs, and gives its key."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    blobs[key := digest(data)] = data
    return key


def derive_seed(*parts: object) -> int:
    # A generator shared by attempts would tie each draw to --jobs and to restarts.
    return int(digest(repr(parts).encode())[:8], 16) >> 1


def shorten(text: str, limit: int) -> str:
    """Cuts out the middle, since both ends of an output tend to matter."""
    if len(text) <= limit:
        return text
    return (
        f"{text[: limit // 2]}\n[... {len(text) - limit} characters cut ...]\n{text[-limit // 2 :]}"
    )


def excerpt(text: str, limit: int) -> str:
    """On one line, so that one agent's words cannot pose as a section of the next one's prompt."""
    return " ".join(shorten(text, limit).split())


def storable(text: str) -> str:
    """A lone surrogate cannot be stored."""
    return text.encode(errors="replace").decode()


@dataclass(frozen=True, slots=True)
class Verdict:
    """A score or a reason. Agents may see `score`, `reason`, `metrics` and `notes`, no more."""

    kind: VerdictKind
    score: float | None = None
    reason: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    artifacts: dict[str, str] = field(default_factory=dict)  # Name to blob key.
    splits: dict[str, dict[str, float]] = field(default_factory=dict)  # Each split's metrics.
    private_reason: str | None = None  # What went wrong on a split that agents may not see.
    limit: str | None = None  # The manifest key of the limit that was hit.
    outputs: str | None = None  # Digest of the candidate's answers on train.
    seconds: float = 0.0
    answer: str | None = None  # Blob key of the answer that has this score, in a record's search.
    may_be_evaluators: bool = False  # It is `invalid` since the evaluator raised or gave no metric.

    @property
    def traits(self) -> VerdictTraits:
        return verdict_traits(self.kind)

    @property
    def full_reason(self) -> str | None:
        """For the user alone, since it may quote a hidden split."""
        return self.private_reason or self.reason

    @property
    def facts(self) -> dict[str, Any]:
        """As `eval` prints them, inside a session and outside."""
        shown = ("score", "metrics", "reason")
        return {"verdict": self.kind} | {name: getattr(self, name) for name in shown}


@dataclass(frozen=True, slots=True)
class Assignment:
    """What a policy asks of one attempt."""

    attempt: int
    generation: int
    lineage: str
    operator: str  # The name of its skill. Code branches on `kind`, which mypy can check.
    parents: tuple[int, ...] = (SEED,)
    inspirations: tuple[int, ...] = ()
    strategy: str | None = None
    idea: str | None = None
    informed: bool = True  # False keeps the rest of the run from its session.
    agent: str = ""
    prompt: str = ""  # Blob key.
    context: str = ""  # Blob key.
    skills: tuple[str, ...] = ()
    request: int = 0  # The number of the user's request that asked for it, if one did.
    is_pinned: bool = False  # Its agent was asked for by name, so no other takes its place.
    fresh: bool = False  # It begins a conversation, though it could go on with its parent's.
    # Digests of what a conversation is told only once: the problem and its rules; the strategy.
    terms: tuple[str, str] = ("", "")

    @property
    def kind(self) -> Operator:
        return operator_kind(self.operator)

    @property
    def traits(self) -> OperatorTraits:
        return operator_traits(self.kind)

    @property
    def parent(self) -> int:
        """The attempt whose program it starts from. The seed has none."""
        return self.parents[0]

    @property
    def only_answers(self) -> bool:
        return self.traits.only_answers


@dataclass(frozen=True, slots=True)
class Spawn:
    """A request for one attempt. What it leaves open is chosen when it is planned."""

    idea: str  # For a submitted program, its summary.
    parents: tuple[int, ...] = ()
    operator: str = ""
    agent: str = ""
    program: str = ""  # Blob key of the changes, if they were written outside the run.


@dataclass(frozen=True, slots=True)
class Decision:
    """One of the orchestrator's."""

    action: Literal["spawn", "prune", "revive", "stop"]
    subject: str = ""  # A lineage.
    reason: str = ""
    spawn: Spawn | None = None


@dataclass(frozen=True, slots=True)
class Spend:
    """None is unknown (or, as an allowance, unlimited), never zero."""

    usd: float | None = None
    tokens: int | None = None

    def __add__(self, other: "Spend") -> "Spend":
        usd = self.usd if other.usd is None else (self.usd or 0) + other.usd
        tokens = self.tokens if other.tokens is None else (self.tokens or 0) + other.tokens
        return Spend(usd and round(usd, 9), tokens)


@dataclass(frozen=True, slots=True)
class Report:
    """What an agent says of its session."""

    summary: str = ""
    failure: str | None = None
    spend: Spend = Spend()
    # outage: try again after a pause. fatal: every further session would fail too.
    trouble: Literal["outage", "fatal"] | None = None
    retry_at: float | None = None  # When a spent quota resets, in seconds since the epoch.
    assumed: Spend = Spend()  # The part of `spend` that may have been billed, but was not counted.
    needed: Spend | None = None  # The share that such a session needs, if `spend` would mislead.


Replacement = Literal["cut_off", "edit_rules", "no_score"]


@dataclass(frozen=True, slots=True)
class Earlier:
    """The best program that a session measured, where it left another."""

    program: str  # Blob key.
    last: str  # Blob key of the program that it left.
    cause: Replacement | None  # Why the earlier one is the attempt, if it is.


@dataclass(frozen=True, slots=True)
class Conversation:
    """A CLI's own record of its turns so far, from which a later session can go on."""

    record: str  # Blob key.
    agent: str
    attempts: tuple[int, ...]  # Those whose sessions it holds, oldest first.
    tokens: int  # Its length, which each further call pays for.
    place: str  # The slot of its last session, whose paths it names.


@dataclass(frozen=True, slots=True)
class SessionResult:
    report: Report
    program: str  # Blob key of the changes.
    fingerprint: str  # Equal for programs that have the same files.
    size: int
    prompt: str  # Blob key.
    transcript: str  # Blob key.
    seconds: float = 0.0
    verdict: Verdict | None = None  # Set when the session's own conduct settles it.
    commands: tuple[tuple[str, ...], ...] = field(default=(), kw_only=True)  # An orchestrator's.
    written: str = ""  # Blob key of all that it left, if that is more or other than the program.
    earlier: Earlier | None = None
    notice: str = ""  # What its summary must add about those two.
    form: str | None = None  # Equal for programs that only respell each other.
    notebook: str = ""  # Blob key of its files.
    conversation: Conversation | None = None
    continues: int | None = None  # The attempt whose conversation it went on with.
    answer: str = ""  # Blob key of the answer.json that it left, if that is not its parent's.
    verified: tuple[str, ...] = ()  # Blob keys of other answers that it found.

    @property
    def answers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, [*self.verified, self.answer])))
