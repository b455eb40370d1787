"""Search policies: pure functions from a run's state to its next assignments."""

from harness.errors import UserError, suggestion
from harness.manifest import Settings
from harness.search.plan import Policy
from harness.search.policies import archive, custom, generations, greedy, independent

POLICIES: dict[str, Policy] = {
    "generations": generations.plan,
    "archive": archive.plan,
    "greedy": greedy.plan,
    "independent": independent.plan,
}


def policy_of(settings: Settings) -> Policy:
    name = settings.manifest.search.policy
    if name.endswith(".py") or ".py:" in name:
        return custom.load(settings)
    if name.lower() not in POLICIES:
        remedy = suggestion(name, [*POLICIES, "FILE.py"])
        raise UserError("search.policy", f"there is no policy {name}", remedy)
    return POLICIES[name.lower()]
