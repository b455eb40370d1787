"""Who does the work, and how much it may cost."""

from typing import Self

from pydantic import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from harness.manifest.section import Names, Section


class Budget(Section):
    generations: NonNegativeInt | None = 8
    """Generations in the run."""
    usd: NonNegativeFloat | None = 25
    """Dollars for all sessions."""
    attempts: NonNegativeInt | None = None
    """Attempts in the run."""
    tokens: NonNegativeInt | None = None
    """Tokens for all sessions."""
    minutes: PositiveFloat | None = None
    """Running time after which no session starts."""
    patience: PositiveInt | None = None
    """Generations without gain that end the run."""
    target: float | None = None
    """A score that is good enough to end the run."""


class AgentConfig(Section):
    shell: str | None = None
    """A command for `sh -c`, run in the worktree."""
    use: str | None = None
    """A built-in agent, such as `claude`."""
    model: str | None = None
    """The model for a built-in agent."""
    args: Names = ()
    """Further arguments for a built-in agent's CLI."""
    env: Names = ()
    """Environment variables that are passed to the agent."""
    read: Names = ()
    """Further files and folders that the agent may read."""
    tty: bool = False
    """Whether a shell agent needs a terminal."""
    answers: dict[str, str] = {}
    """For a terminal: the text of a prompt, and the line to answer it with."""
    model_free: bool = False
    """Whether the agent uses no language model, and so costs nothing."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.shell is None) == (self.use is None):
            raise ValueError("an agent needs either shell or use")
        return self
