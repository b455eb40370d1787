"""Adds a run's branches to the user's repository, and touches nothing else there."""

from dataclasses import dataclass
from pathlib import Path

from harness.errors import UserError
from harness.problem import BUNDLED
from harness.problem.checkout import repository_of, user_git
from harness.problem.contents import seed_folder
from harness.search.state import Attempt
from harness.store.export_history import EMAIL, History
from harness.store.runs import StoredRun


@dataclass(frozen=True)
class Exported:
    repository: Path
    base: str  # The user's commit.
    branches: dict[str, int]  # Each one's attempt.
    skipped: dict[str, str]  # Each one's reason.
    # Edits of the user's that the run began with, and that were in no commit.
    uncommitted_included: list[str]
    uncommitted_left_out: list[str]


def export_run(run: StoredRun) -> Exported:
    settings = run.state.settings
    folder = seed_folder(Path(settings.source), settings.manifest)
    top = repository_of(folder) if folder.is_dir() else None
    if not (top and settings.checkout) or folder.is_relative_to(BUNDLED / "problems"):
        cause = "the run did not begin from a commit of a git repository here"
        raise UserError(folder, cause, "Take the winner with: harness apply")
    checkout = settings.checkout
    history = History(run, checkout, top, folder.relative_to(top))
    branches, skipped = {}, _in_use(top, f"harness/{run.name}/")
    for name, tip in _tips(run).items():
        if obstacle := history.obstacle(tip):
            skipped[name] = f"it changes files in {obstacle}, a submodule or link: use apply"
        elif name not in skipped:
            history.add_branch(name, tip)
            branches[name] = tip.number
    user_git(top, "fast-import", "--quiet", "--force", stdin=b"".join(history.stream))
    included = history.included & {*checkout.uncommitted}
    left_out = {*checkout.uncommitted} - included
    return Exported(top, checkout.commit, branches, skipped, sorted(included), sorted(left_out))


def _tips(run: StoredRun) -> dict[str, Attempt]:
    tips = {"best": run.state.best or run.state.seed}
    tips |= {
        f"lineage/{name}": tip for name, each in run.state.lineages.items() if (tip := each.tip)
    }
    return {f"harness/{run.name}/{name}": tip for name, tip in tips.items()}


def _in_use(top: Path, prefix: str) -> dict[str, str]:
    """The branches of an earlier export that the user has made their own."""
    fields = "%(refname:lstrip=2) %(committeremail) %(if)%(worktreepath)%(then)out%(end)"
    listed = user_git(top, "for-each-ref", f"--format={fields}", f"refs/heads/{prefix}")
    found = {}
    for line in listed.splitlines():
        name, _, rest = line.partition(" ")
        if rest.endswith(" out"):
            found[name] = "it is checked out"
        elif not rest.startswith(EMAIL) and not _is_on_another_branch(top, name, prefix):
            found[name] = "it has commits of yours"
    return found


def _is_on_another_branch(top: Path, name: str, prefix: str) -> bool:
    listed = user_git(top, "for-each-ref", "--format=%(refname)", f"--contains=refs/heads/{name}")
    return any(not ref.startswith(f"refs/heads/{prefix}") for ref in listed.splitlines())
