"""Runs git on repositories of our own, unaffected by the user's configuration and variables."""

import os
import subprocess
from pathlib import Path

from harness.errors import Fault, UserError

ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder: Path, *arguments: str | Path) -> str:
    environment = {"PATH": os.environ.get("PATH", os.defpath), **ISOLATED}
    try:
        done = subprocess.run(
            ["git", "-C", folder, "-c", "core.quotePath=false", *arguments],
            env=environment,
            capture_output=True,
            start_new_session=True,  # Ctrl-C is for the driver to handle.
        )
    except FileNotFoundError:
        raise UserError("git", "it is not installed", "Install git") from None
    if done.returncode:
        raise Fault(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")
