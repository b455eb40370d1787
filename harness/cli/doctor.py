"""`doctor`."""

import sys
from contextlib import closing
from typing import Any

import click

from harness.agents.api.dialects import DIALECTS
from harness.agents.registry import CLIS
from harness.cli.common import emit, json_option
from harness.errors import Fault, UserError
from harness.manifest import AgentConfig
from harness.sandbox import canary, system
from harness.sandbox.owner import Sandbox


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Say which agents can run here and who would pay, and whether the sandbox holds.

    It runs no CLI and calls no model, so it costs nothing and cannot tell a valid key from a
    revoked one. It exits 1 if the sandbox does not hold.

    \b
    harness doctor
    """
    sandbox = _sandbox()
    emit({"sandbox": sandbox, "agents": [*map(_cli, CLIS), _api()]}, as_json, _as_text)
    sys.exit(not sandbox["holds"])


def _sandbox() -> dict[str, Any]:
    try:
        with closing(Sandbox(True, deny=[])) as sandbox:
            checks = canary.prove(sandbox)
        return {"holds": True, "detail": f"it passed {len(checks)} checks", "checks": checks}
    except (UserError, Fault) as error:
        return {"holds": False, "detail": str(error).removeprefix("sandbox: "), "checks": []}


def _cli(name: str) -> dict[str, Any]:
    cli = CLIS[name](AgentConfig(use=name))
    found: dict[str, Any] = {"agent": name, "installed": False, "path": None, "payer": None}
    try:
        found |= {"path": cli.locate(), "installed": True}
        payer = cli.payer()
    except UserError as error:
        return found | {"ready": False, "detail": f"{error.cause}. {error.remedy}"}
    return found | {"payer": payer.kind, "ready": True, "detail": payer.words}


def _api() -> dict[str, Any]:
    keys = system.variables(name for each in DIALECTS.values() for name in each.keys)
    names = [*keys, *system.variables(["OPENAI_BASE_URL"])]
    lack = f"it has no key. Export one of {', '.join(each.keys[0] for each in DIALECTS.values())}"
    found = {"agent": "api", "installed": True, "path": None, "payer": "key" if keys else None}
    return found | {"ready": bool(names), "detail": f"with {', '.join(names)}" if names else lack}


def _as_text(found: dict[str, Any]) -> str:
    rows = [("sandbox", found["sandbox"]["holds"], found["sandbox"]["detail"])]
    rows += [(each["agent"], each["ready"], each["detail"]) for each in found["agents"]]
    return "\n".join(
        f"{name:<9} {'ready' if ok else 'no':<6} {detail}" for name, ok, detail in rows
    )
