"""The keys of problem.yaml, with their defaults, and the settings of a run.

To add a key, give its section a field with a default and a docstring, and run `make format`.
`--set`, the messages about bad values, the schema and the reference all follow from the field.
`Manifest` says what each section affects; a key that differs is annotated with its own `Affects`.
"""

import ast
import inspect
import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from enum import Enum, auto
from itertools import pairwise
from math import isclose
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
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
from pydantic.fields import FieldInfo

from harness.model import Split

_SCRIPT = re.compile(r"(?:^|\s)(?:\./)?(\w[\w./-]*\.[A-Za-z]\w*)(?:\s|$)")


MOST_TUNER_EVALUATIONS = 240  # Unless `search.tuner_evaluations` is set.


class Affects(Enum):
    """What a change to a key makes out of date. A key that does not say has its section's."""

    SCORES = auto()  # Every measurement, so `resume` needs `--rescore`.
    RANKING = auto()  # The measurements hold, but their order does not. It needs `--rescore` too.
    NOTHING = auto()


def _keyword(value: object) -> object:
    return value.strip().lower().replace("imise", "imize") if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Keyword = BeforeValidator(_keyword)
Listed = BeforeValidator(_listed)
Names = Annotated[tuple[str, ...], Listed]
Direction = Annotated[Literal["maximize", "minimize"], Keyword]
_Tool = Annotated[Literal["cargo", "go", "maven", "corepack"], Keyword]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Bounds(Section):
    min: float | None = None
    """The least value allowed."""
    max: float | None = None
    """The greatest value allowed."""


class Objective(Section):
    direction: Annotated[Direction, Affects.RANKING]
    """Whether a higher or a lower score is better."""
    metric: str = "score"
    """The one metric that ranks."""
    benchmark: Annotated[float | None, Affects.NOTHING] = None
    """A published value to measure against, for the manifest's own params."""
    source: Annotated[str | None, Affects.NOTHING] = None
    """Who published the benchmark, and when."""
    free_params: Annotated[Names, Affects.NOTHING] = ()
    """Params that only suggest a size, so that a benchmark holds whatever their values."""
    record: bool = False
    """Whether the answer is the result. It is then kept, handed on, and scored with no mean."""
    complexity_penalty: Annotated[NonNegativeFloat, Affects.RANKING] = 0
    """How much of its score a program gives up in the ranking for 1,000 characters of length."""
    constraints: dict[str, Bounds] = {}
    """Further metrics, each with the `min` or `max` that a valid program keeps to."""
    pareto: Annotated[dict[str, Direction], Affects.RANKING] = {}
    """Further metrics, each with its direction, that span a Pareto front with the score."""

    @property
    def sign(self) -> int:
        """Times a score, gives a number of which more is better."""
        return 1 if self.direction == "maximize" else -1

    def is_past_benchmark(self, score: float | None) -> bool:
        """Not if the benchmark is just this score, rounded as it was published."""
        benchmark = self.benchmark
        if score is None or benchmark is None or self.sign * score <= self.sign * benchmark:
            return False
        decimals = -int(Decimal(repr(benchmark)).as_tuple().exponent)
        return not (round(score, decimals) == benchmark and isclose(score, benchmark, rel_tol=1e-6))

    def violation(self, metrics: Mapping[str, float]) -> str | None:
        """The first constraint that these metrics break."""
        for name, bounds in self.constraints.items():
            key = f"objective.constraints.{name}"
            if (value := metrics.get(name)) is None:
                return f"the evaluator gave no metric {name} ({key})"
            if bounds.min is not None and not value >= bounds.min:
                return f"{name} is {value!r}, and must be at least {bounds.min:g} ({key})"
            if bounds.max is not None and not value <= bounds.max:
                return f"{name} is {value!r}, and must be at most {bounds.max:g} ({key})"
        return None


def _policy_name(name: str) -> str:
    return name if ".py" in name else name.lower()


class Search(Section):
    policy: Annotated[str, AfterValidator(_policy_name)] = "generations"
    """What plans attempts: `generations`, `archive`, `greedy`, `independent`, `manual`, a file."""
    population: Annotated[int, Field(ge=1, le=10_000)] = 4
    """Attempts in a generation."""
    survivors: PositiveInt = 2
    """Lineages that outlive a generation."""
    overlap: bool | None = None
    """Whether a generation may begin before the last has ended. Unset: if that saves time."""
    prune_below: Annotated[float, Field(ge=0, le=1)] | None = 0.8
    """The share of the benchmark that a lineage must reach to live."""
    polish: NonNegativeInt = 1
    """Closing generations that change only the winner's constants."""
    simplify: bool = True
    """Whether a spare attempt shortens the winner before it is polished."""
    duplicates: Annotated[Literal["behaviour", "bytes"], Keyword] = "behaviour"
    """With `behaviour`, a respelled program that has the same result is a duplicate too."""
    islands: Annotated[int, Field(ge=1, le=64)] = 2
    """For `archive`: populations that evolve apart."""
    migration: PositiveInt = 4
    """For `archive`: one of this many attempts on an island starts from a neighbour's best."""
    features: Annotated[Names, Field(max_length=4)] = ("size",)
    """For `archive`: the metrics, or `size`, that span its grid."""
    bins: Annotated[int, Field(ge=1, le=32)] = 4
    """For `archive`: cells along each feature."""
    tuner_evaluations: PositiveInt | None = None
    """Evaluations in one session of `tuner`. By default 40 for each constant, and 240 at most."""
    kind: Annotated[Literal["puzzle", "speedup", "training"] | None, Keyword] = None
    """Which skills suit the problem. Unset: `speedup` if that is the metric, else `puzzle`."""
    seed: Annotated[int, Affects.SCORES] = 0
    """Decides every random choice of the run."""
    orchestrator: str | None = None
    """An agent that decides each generation. The policy then plans only if that agent fails."""
    reviewer: str | None = None
    """An agent that may reject a new leader, or `none`. Unset: your model, if not isolated."""
    polisher: str | None = None
    """The agent for `polish` attempts, such as `tuner`. By default, the run's own."""
    agents: Names = ()
    """The agents to use when no `--agent` is given."""


class Workspace(Section):
    seed: str = "seed"
    """The folder that holds the starting program."""
    seed_may_fail: Annotated[bool, Affects.NOTHING] = False
    """Whether a run goes on though the seed has no score, as when there is no program yet."""
    editable: Names = ("**",)
    """The files that agents may change or add, as gitignore-style patterns."""
    frozen_tests: bool = True
    """Whether Rust's tests and Python's doctests inside an editable file must stay as they are."""
    build: str | None = None
    """A shell command that builds the program. It runs once for each, before the evaluator."""
    python: str | None = None
    """The interpreter for the evaluator, candidates and agents, such as `.venv/bin/python`."""
    requirements: Names = ()
    """Packages, or files such as `requirements.txt`, for an environment that is built once."""
    data: Names = ()
    """Folders that the evaluator, candidates and agents share read-only, without copies."""
    dependencies: Names = ()
    """Installed packages, such as `node_modules`, that every copy of the seed gets read-only."""
    caches: Annotated[tuple[_Tool, ...], Listed] = ()
    """The tools whose downloads are shared, offline: `cargo`, `go`, `maven` and `corepack`."""
    network: bool = False
    """Whether candidates may use the network."""


class Stage(Section):
    params: dict[str, Any] = {}
    """The params that differ from the manifest's, to make this stage cheap."""
    threshold: float | None = None
    """The score that a candidate must reach here to go on."""
    top: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of a generation's candidates here that goes on, rounded up."""


class Evaluator(Section):
    file: str = "evaluator.py"
    """The Python file that defines `evaluate`, or the script that `command` runs."""
    command: str | None = None
    """A shell command that prints JSON metrics, for an evaluator in another language."""
    isolated: bool = True
    """False declares that the candidate runs inside the code that checks it; runs then say so."""
    visible: bool = True
    """Whether agents get a read-only copy."""
    splits: Annotated[tuple[Annotated[Split, Keyword], ...], Listed] = ("train",)
    """`train`, and optionally `validation` (it then ranks) and `holdout` (it never ranks)."""
    confirm: Annotated[bool, Affects.NOTHING] = False
    """Whether a winner must also beat the seed on `holdout`. One that does not is `rejected`."""
    repeats: PositiveInt = 1
    """Evaluations that are averaged into one score, on seeds that all candidates share."""
    race: Annotated[PositiveInt, Affects.NOTHING] = 32
    """If scores are noisy, the most leaders that are measured again to choose the winner."""
    stages: tuple[Stage, ...] = ()
    """Cheap evaluations on `train` that a candidate must pass, in order, before the full one."""
    network: bool = False
    """Whether the evaluator may use the network."""
    env: Names = ()
    """Environment variables that are passed to the evaluator."""

    @model_validator(mode="before")
    @classmethod
    def _file_of_command(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and "file" not in keys:
            script = _SCRIPT.search(str(keys.get("command")))
            return keys | {"file": script[1]} if script else keys
        return keys

    @model_validator(mode="after")
    def _has_train(self) -> Self:
        if "train" not in self.splits:
            raise ValueError("splits must include train")
        if self.confirm and "holdout" not in self.splits:
            raise ValueError("confirm needs the holdout split")
        return self

    @property
    def ranking_split(self) -> Split:
        return "validation" if "validation" in self.splits else "train"

    @property
    def reported_split(self) -> Split:
        """The one that comparisons report."""
        return "holdout" if "holdout" in self.splits else self.ranking_split


class Limits(Section):
    candidate_seconds: PositiveFloat = 60
    """Time that one evaluation may spend waiting for the candidate, over all its calls."""
    evaluator_seconds: PositiveFloat = 600
    """Time that one evaluation may take on top of that."""
    build_seconds: PositiveFloat = 1800
    """Time that `workspace.build` may take for one program."""
    session_seconds: Annotated[PositiveFloat, Affects.NOTHING] = 1800
    """Length of one agent session."""
    idle_seconds: Annotated[PositiveFloat | None, Affects.NOTHING] = None
    """Silence that ends a session. Unset: 900 for built-in agents, no limit for shell agents."""
    session_evaluations: Annotated[NonNegativeInt, Affects.NOTHING] = 50
    """Programs that one session may score with `harness eval`."""
    cpus: PositiveInt = 1
    """Cores that are set aside for one evaluation."""
    gpus: NonNegativeInt = 0
    """GPUs that one evaluation needs. With none, nothing in the sandbox can reach a GPU."""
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

    def evaluations_at_once(self, cores: int) -> int:
        """More than the cores, or two on one GPU, would slow each other into timeouts."""
        return 1 if self.gpus else max(1, cores // self.cpus)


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
    """Generations without gain that end the run. Unset: a paid run ends once it has stalled."""
    target: float | None = None
    """A score that is good enough to end the run."""


class Price(Section):
    input: NonNegativeFloat
    """Dollars for a million tokens sent."""
    output: NonNegativeFloat
    """Dollars for a million tokens written, reasoning included."""
    cached: NonNegativeFloat | None = None
    """Dollars for a million tokens read from the cache. Unset: as `input`."""


class AgentConfig(Section):
    shell: str | None = None
    """A command for `sh -c`, run in the worktree."""
    use: str | None = None
    """A built-in agent, such as `claude`. Unset, with no `shell`: the one that has this name."""
    model: str | None = None
    """The model for a built-in agent."""
    effort: str | None = None
    """How hard the model reasons, in its provider's words, such as `high`."""
    pay: Annotated[Literal["login", "key"] | None, Keyword] = None
    """Whether a CLI uses your login or your API key. Unset: the login, if there is one."""
    extra_usage: bool = False
    """Whether a login may go on past its quota, at a charge. Otherwise it waits for the reset."""
    conversation_tokens: NonNegativeInt = 120_000
    """The longest conversation that a CLI goes on with. With 0, every session begins a new one."""
    price: Price | None = None
    """The model's price, in place of the listed one."""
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
    base_url: str | None = None
    """For `api`: the server. It is sent no key but the first variable in `env`."""
    edits: Annotated[Literal["diff", "whole"] | None, Keyword] = None
    """For `api`: which form of edit to ask for. Unset: the model chooses."""
    candidates: Annotated[int, Field(ge=1, le=16)] = 1
    """For `api`: programs to ask for in one call. The best on train becomes the attempt."""
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.7
    """For `api`: each generation without gain adds 0.1, up to 1.3. Gemini 3 has no default."""
    max_tokens: PositiveInt | None = None
    """For `api`: the length of one answer, reasoning included."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.shell is not None and self.use is not None:
            raise ValueError("an agent takes shell or use, not both")
        if self.shell is not None and not self.shell.strip():
            raise ValueError("the shell command is empty")
        if self.model_free and self.use != "tuner" and self.shell is None:
            raise ValueError("model_free is for shell agents; for a local model, set price")
        return self

    @property
    def read_paths(self) -> list[Path]:
        return [Path(each).expanduser() for each in self.read]


class Requires(Section):
    modules: Names = ()
    """Python modules that the evaluator or the seed imports, by their top-level names."""
    programs: Names = ()
    """Programs that must be on the PATH."""
    install: str | None = None
    """The command that installs them. It is shown, never run."""


class Variant(Section):
    params: dict[str, Any]
    """The params that differ from the manifest's."""
    benchmark: float
    """The published value with those params."""
    source: str | None = None
    """Who published it, and when."""


class Checkout(Section):
    commit: str
    branch: str = ""
    uncommitted: tuple[str, ...] = ()  # Files of the seed that were not as in that commit.
    inherited: tuple[str, ...] = ()  # What `start --from` replaced, in runs without `replaced`.


class Beginning(Section):
    """The answer that a run began with. Each is a blob key."""

    answer: str = ""
    refusal: str = ""  # Why it does not score here. The seed's children get it all the same.
    verified: tuple[str, ...] = ()  # These count as the seed's.


class Manifest(Section):
    objective: Annotated[Objective, Affects.SCORES]
    params: Annotated[dict[str, Any], Affects.SCORES] = {}
    """Handed to the evaluator and shown to agents."""
    workspace: Annotated[Workspace, Affects.SCORES] = Field(default_factory=Workspace)
    evaluator: Annotated[Evaluator, Affects.SCORES] = Field(default_factory=Evaluator)
    limits: Annotated[Limits, Affects.SCORES] = Field(default_factory=Limits)
    budget: Annotated[Budget, Affects.NOTHING] = Field(default_factory=Budget)
    search: Annotated[Search, Affects.NOTHING] = Field(default_factory=Search)
    agents: Annotated[dict[str, AgentConfig], Affects.NOTHING] = {}
    """Agents that `--agent` can name."""
    requires: Annotated[Requires, Affects.NOTHING] = Field(default_factory=Requires)
    variants: Annotated[tuple[Variant, ...], Affects.NOTHING] = ()
    """Benchmarks that hold for other params."""

    @model_validator(mode="after")
    def _has_one_answer(self) -> Self:
        if self.objective.record and set(self.evaluator.splits) != {"train"}:
            raise ValueError("objective.record keeps one answer, so train must be the only split")
        return self

    @model_validator(mode="after")
    def _has_a_seed_to_beat(self) -> Self:
        if self.evaluator.confirm and self.workspace.seed_may_fail:
            raise ValueError("evaluator.confirm needs a seed that scores: unset seed_may_fail")
        return self

    @property
    def kind(self) -> str:
        return self.search.kind or ("speedup" if self.objective.metric == "speedup" else "puzzle")

    @property
    def pruning_bar(self) -> float | None:
        """The score that a lineage must reach to live, if there is one."""
        share, benchmark = self.search.prune_below, self.objective.benchmark
        if not share or benchmark is None or benchmark <= 0:
            return None
        return benchmark * share if self.objective.sign > 0 else benchmark / share


class Settings(Section):
    """What one `start` or `resume` ran with."""

    manifest: Manifest
    overrides: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    reviewer: str | None = None  # As `search.reviewer` or its default has it.
    jobs: PositiveInt = 1
    sandbox: bool = True
    sandbox_backend: str | None = None  # If the user chose one.
    ray: str | None = None  # The cluster's address, or "local".
    source: str = ""  # The user's problem folder.
    cwd: str = ""  # Where ./skills is.
    home: str = ""  # Where the run is kept.
    kit: str = ""  # A digest of the kit, which only older runs hold. Nothing reads it.
    kit_versions: dict[str, int] = {}  # Of the parts of `harness.kit` that the problem uses.
    salt: str = ""  # A secret, from which the seeds of the other splits than train derive.
    checkout: Checkout | None = None  # Set if the seed is in a git repository of the user's.
    origin: str | None = None  # The RUN:ATTEMPT of `start --from`.
    replaced: str = ""  # Blob key of the user's own files, where that attempt changed the seed.
    notes: str = ""  # What that run had learned.
    beginning: Beginning = Field(default_factory=Beginning)

    @model_validator(mode="before")
    @classmethod
    def _without_planner(cls, keys: Any) -> Any:
        """Stored runs hold `search.planner`, which the manifest has since lost."""
        if isinstance(keys, dict) and isinstance(manifest := keys.get("manifest"), dict):
            manifest.get("search", {}).pop("planner", None)
        return keys

    @property
    def every_agent(self) -> list[str]:
        search = self.manifest.search
        named = [*self.agents, search.orchestrator, search.polisher, self.reviewer]
        return list(dict.fromkeys(filter(None, named)))


def measuring_keys(manifest: Manifest) -> dict[str, object]:
    """With their values. While these stay as they are, a measurement holds."""
    return _keys_that_affect(manifest, Affects.SCORES)


def changed_key(before: Manifest, after: Manifest) -> str | None:
    """One whose change would alter a verdict or a rank."""
    old, new = (
        _keys_that_affect(each, Affects.RANKING) | measuring_keys(each) for each in (before, after)
    )
    return next((key for key in old | new if old.get(key) != new.get(key)), None)


def _keys_that_affect(manifest: Manifest, wanted: Affects) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, section in manifest.model_dump(mode="json").items():
        field = Manifest.model_fields[name]
        fields, usual = (
            getattr(field.annotation, "model_fields", {}),
            _affects(field, Affects.SCORES),
        )
        if isinstance(section, dict):
            found |= {
                f"{name}.{key}": value
                for key, value in section.items()
                if _affects(fields.get(key, field), usual) is wanted
            }
        elif usual is wanted:
            found[name] = section
    return found


def _affects(field: FieldInfo, default: Affects) -> Affects:
    return next((each for each in field.metadata if isinstance(each, Affects)), default)


def json_schema() -> str:
    """Of problem.yaml, for editors and the reference."""
    schema = Manifest.model_json_schema()
    sections = {each.__name__: each for each in Section.__subclasses__()}
    for name, definition in {"Manifest": schema, **schema["$defs"]}.items():
        described = dict(_descriptions(sections[name])) if name in sections else {}
        for key, entry in definition.get("properties", {}).items():
            entry.pop("title", None)
            _loosen(entry, may_be_blank=name == "Manifest" and key not in schema["required"])
            if key in described:
                entry["description"] = described[key]
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(head | schema | {"title": "problem.yaml"}, indent=2) + "\n"


def _descriptions(section: type[Section]) -> Iterator[tuple[str, str]]:
    """Pydantic's `use_attribute_docstrings` would add a fifth to the time of `harness status`."""
    (definition,) = ast.parse(inspect.getsource(section)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                yield key, " ".join(text.split())


def _loosen(entry: dict[str, Any], may_be_blank: bool) -> None:
    """Allows what the manifest does: an empty section, and one name for a list of names."""
    if may_be_blank and "$ref" in entry:
        entry["anyOf"] = [{"$ref": entry.pop("$ref")}, {"type": "null"}]
    elif may_be_blank and "type" in entry:
        entry["type"] = [entry["type"], "null"]
    elif entry.get("items", {}).get("type") == "string":
        entry["type"] = ["array", "string"]
