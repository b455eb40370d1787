"""`compare`, short of its command line: one ordinary run for each arm and seed."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import Path

from harness.agents.registry import find_agent
from harness.errors import UserError
from harness.manifest import Manifest, Settings
from harness.problem import read_problem
from harness.run import launching
from harness.run.launching import Options
from harness.search import budget
from harness.search.policies import policy_of
from harness.store.runs import StoredRun, home, open_run, run_names

_MOST_ARMS = 24


@dataclass(frozen=True)
class Arm:
    label: str = ""
    overrides: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    skills: str | None = None  # A folder that stands in for ./skills, or "none".

    def __add__(self, other: "Arm") -> "Arm":
        return Arm(
            ", ".join(filter(None, [self.label, other.label])),
            self.overrides + other.overrides,
            self.agents + other.agents,
            self.skills or other.skills,
        )


def arms_of(
    policies: Sequence[str], agents: Sequence[str], skills: Sequence[str], varied: Sequence[str]
) -> list[Arm]:
    """Every combination. What is given only once holds for all arms, and is in no label."""
    keys = dict.fromkeys(each.partition("=")[0] for each in varied)
    dimensions = [
        [Arm(each, (f"search.policy={_absolute(each)}",)) for each in policies],
        [Arm(each, agents=(each,)) for each in agents],
        [Arm(f"skills {each}", skills=each) for each in skills],
        *([Arm(each, (each,)) for each in varied if each.partition("=")[0] == key] for key in keys),
    ]
    choices = [
        distinct if len(distinct) > 1 else [replace(distinct[0], label="")]
        for each in dimensions
        if (distinct := list(dict.fromkeys(each)))
    ]
    arms = [sum(each, Arm()) for each, _ in zip(product(*choices), range(_MOST_ARMS + 1))]
    if not 2 <= len(arms) <= _MOST_ARMS:
        remedy = "Give --policy, --agent, --skills or --vary a few times"
        raise UserError("compare", f"it needs from 2 to {_MOST_ARMS} arms", remedy)
    return arms


class Comparison:
    def __init__(self, problem: Path, name: str | None, shared: Options) -> None:
        self.problem, self._shared, self._existing = problem, shared, set(run_names())
        taken = {each.rpartition("-arm")[0] for each in self._existing}
        self.name = name or next(n for i in count(1) if (n := f"compare-{i}") not in taken)
        self.folder = home() / "comparisons" / Path(self.name).name

    def check(self, arm: Arm) -> Manifest:
        """Before any run, so that a slip in the last arm wastes nothing on the first."""
        overrides = (*self._shared.overrides, *arm.overrides)
        manifest = read_problem(self.problem, overrides).manifest
        policy_of(Settings(manifest=manifest, overrides=overrides))
        for name in self._agents(arm):
            find_agent(name, manifest).check()
        if arm.skills not in (None, "none") and not Path(arm.skills).is_dir():
            remedy = "Name a folder that is laid out like skills/, or none"
            raise UserError(f"--skills {arm.skills}", "there is no such folder", remedy)
        return manifest

    def most_usd(self, arm: Arm, manifest: Manifest) -> float | None:
        """For one run. None is no limit."""
        used = Settings(manifest=manifest, agents=self._agents(arm)).every_agent
        return 0 if all(budget.is_free(manifest, each) for each in used) else manifest.budget.usd

    def run(self, index: int, arm: Arm, seed: int, stage: launching.Stage) -> StoredRun:
        """A run of this name that exists is taken up where it stopped."""
        name = f"{self.name}-arm{index}-seed{seed}"
        overrides = (*self._shared.overrides, *arm.overrides, f"search.seed={seed}")
        options = replace(self._shared, overrides=overrides, agents=self._agents(arm))
        if name not in self._existing:
            options = replace(options, cwd=self._skills_home(index, arm))
            return launching.start(self.problem, name, options, stage)
        run = open_run(name)
        was = run.state.settings
        asked = (str(self.problem), overrides, options.agents)
        is_same = (was.source, was.overrides, was.agents) == asked
        if not is_same or (arm.skills and was.cwd != str(self._place(index, arm))):
            raise UserError(name, "this run was made with other options", "Choose another --name")
        if run.state.ending and run.state.ending.state == "finished":
            return run
        return launching.resume(run, replace(options, overrides=()), stage)

    def _agents(self, arm: Arm) -> tuple[str, ...]:
        return arm.agents or tuple(self._shared.agents)

    def _place(self, index: int, arm: Arm) -> Path:
        return self.folder / f"arm{index}-{Path(arm.skills or '').resolve().name}"

    def _skills_home(self, index: int, arm: Arm) -> str | None:
        """A folder whose skills/ is a copy of the arm's, so that all its seeds meet the same."""
        if arm.skills is None:
            return None
        place = self._place(index, arm)
        if not any(each.startswith(f"{self.name}-arm{index}-") for each in run_names()):
            shutil.rmtree(place, ignore_errors=True)
            place.mkdir(parents=True)
            if arm.skills != "none":
                shutil.copytree(arm.skills, place / "skills", ignore=lambda *_: [home().name])
        return str(place)


def _absolute(policy: str) -> str:
    return str(Path(policy).absolute()) if ".py" in policy else policy
