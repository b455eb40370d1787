"""The keys of problem.yaml, with their defaults, and the settings of a run."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from harness.model import Split


def _keyword(value: object) -> object:
    return value.strip().lower().replace("imise", "imize") if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Keyword = BeforeValidator(_keyword)
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=False,
        defer_build=True,
    )


class Objective(Section):
    direction: Annotated[Literal["maximize", "minimize"], Keyword]
    """Whether a higher or a lower score is better."""
    metric: str = "score"
    """The one metric that ranks."""
    benchmark: float | None = None
    """The best known value, for the manifest's own params."""

    @property
    def sign(self) -> int:
        """Times a score, gives a number of which more is better."""
        return 1 if self.direction == "maximize" else -1


class Workspace(Section):
    seed: str = "seed"
    """The folder that holds the starting program."""
    editable: Names = ("**",)
    """The files that agents may change or add, as gitignore-style patterns."""


class Evaluator(Section):
    file: str = "evaluator.py"
    """The Python file that defines `evaluate`."""
    visible: bool = True
    """Whether agents get a read-only copy."""
    splits: Annotated[tuple[Annotated[Split, Keyword], ...], BeforeValidator(_listed)] = ("train",)
    """`train`, and optionally `validation` (it then ranks) and `holdout` (it never ranks)."""
    repeats: PositiveInt = 1
    """Evaluations that are averaged into one score, on seeds that all candidates share."""
    network: bool = False
    """Whether the evaluator may use the network."""
    env: Names = ()
    """Environment variables that are passed to the evaluator."""

    @model_validator(mode="after")
    def _has_train(self) -> Self:
        if "train" not in self.splits:
            raise ValueError("splits must include train")
        return self

    @property
    def ranking_split(self) -> Split:
        return "validation" if "validation" in self.splits else "train"


class Limits(Section):
    candidate_seconds: PositiveFloat = 60
    """Time that one evaluation may spend waiting for the candidate, over all its calls."""
    evaluator_seconds: PositiveFloat = 600
    """Time that one evaluation may take on top of that."""
    session_seconds: PositiveFloat = 1800
    """Length of one agent session."""
    memory_mb: PositiveInt = 4096
    """Memory of the candidate and all its processes."""
    output_mb: PositiveFloat = 16
    """What one candidate process may print."""
    reply_mb: PositiveFloat = 256
    """Size of one value that the candidate returns."""
    reply_depth: Annotated[int, Field(ge=1, le=200)] = 64
    """Nesting of one value that the candidate returns."""
    disk_mb: PositiveInt = 1024
    """What the candidate may write to disk."""
    processes: PositiveInt = 128
    """Processes that the candidate may have at once."""
    files: PositiveInt = 1000
    """Files that an attempt may add or change."""
    file_mb: PositiveFloat = 10
    """Size of one file that an attempt adds or changes."""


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
    agents: Names = ()
    """The agents to use when no `--agent` is given."""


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


class Manifest(Section):
    objective: Objective
    params: dict[str, Any] = {}
    """Handed to the evaluator and shown to agents."""
    workspace: Workspace = Field(default_factory=Workspace)
    evaluator: Evaluator = Field(default_factory=Evaluator)
    limits: Limits = Field(default_factory=Limits)
    budget: Budget = Field(default_factory=Budget)
    search: Search = Field(default_factory=Search)
    agents: dict[str, AgentConfig] = {}
    """Agents that `--agent` can name."""


class Settings(Section):
    """What one `start` or `resume` ran with."""

    manifest: Manifest
    overrides: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    jobs: PositiveInt = 1
    sandbox: bool = True
    source: str = ""  # The user's problem folder.
    cwd: str = ""  # Where ./skills is.
