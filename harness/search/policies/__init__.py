"""Search policies: pure functions from a run's state to its next assignments."""

from harness.errors import UserError, suggestion
from harness.search.plan import Policy
from harness.search.policies import generations

POLICIES: dict[str, Policy] = {"generations": generations.plan}


def find_policy(name: str) -> Policy:
    if name.lower() not in POLICIES:
        raise UserError("search.policy", f"there is no policy {name}", suggestion(name, POLICIES))
    return POLICIES[name.lower()]
