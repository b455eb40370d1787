"""What the adapters of installed coding CLIs share."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from harness.errors import UserError


def locate(program: str, install: str = "") -> str:
    if (path := shutil.which(program)) is None:
        raise UserError(
            program, "it is not on PATH", f"Install it: {install}" if install else "Install it"
        )
    return path


def json_lines(output: str) -> Iterator[dict[str, Any]]:
    for line in output.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError):
                yield json.loads(line)
