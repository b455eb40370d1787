"""What is searched for, and how."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
)

from harness.manifest.section import Keyword, Names, Section


class Objective(Section):
    direction: Annotated[Literal["maximize", "minimize"], Keyword]
    """Whether a higher or a lower score is better."""
    metric: str = "score"
    """The one metric that ranks."""
    benchmark: float | None = None
    """The best known value, for the manifest's own params."""

    complexity_penalty: NonNegativeFloat = 0
    """How much of its score a program gives up in the ranking for 1,000 characters of length."""

    @property
    def sign(self) -> int:
        """Times a score, gives a number of which more is better."""
        return 1 if self.direction == "maximize" else -1


class Search(Section):
    policy: str = "generations"
    """How attempts are planned."""
    population: Annotated[int, Field(ge=1, le=10_000)] = 4
    """Attempts in a generation."""
    survivors: PositiveInt = 2
    """Lineages that outlive a generation."""
    prune_below: Annotated[float, Field(ge=0, le=1)] | None = 0.8
    """The share of the benchmark that a lineage must reach to live."""
    polish: NonNegativeInt = 1
    """Closing generations that change only the winner's constants."""
    seed: int = 0
    """Decides every random choice of the run."""
    planner: str | None = None
    """An agent that reads the run before each later generation, and gives each attempt an idea."""
    polisher: str | None = None
    """The agent for `polish` attempts, such as `tuner`. By default, the run's own."""
    agents: Names = ()
    """The agents to use when no `--agent` is given."""
