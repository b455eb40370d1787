"""`harness` inside a session. It runs as a script there, on the standard library alone."""

import json
import os
import socket
import sys
from typing import Any

ADDRESS_VARIABLE = "HARNESS_EVAL"


def as_text(reply: dict[str, Any]) -> str:
    facts = {key: reply[key] for key in ("verdict", "score", "reason")} | reply["metrics"]
    lines = [f"{key}: {value}" for key, value in facts.items() if value is not None]
    return "\n".join([*lines, *reply["notes"]])


def forward(words: list[str]) -> int:
    """Has the session's server carry out the command, and gives its exit code."""
    try:
        port, token = os.environ[ADDRESS_VARIABLE].split(":")
        with socket.create_connection(("127.0.0.1", int(port))) as connection:
            connection.sendall(f"{token}{json.dumps(words)}\n".encode())
            text, code = json.load(connection.makefile("rb"))
    except (OSError, ValueError, KeyError):
        remedy = "Inside a session, keep it as it was set, and outside one, unset it"
        text, code = f"${ADDRESS_VARIABLE}: no session answers there. {remedy}.", 2
    stream = sys.stderr if code == 2 else sys.stdout
    stream.buffer.write(f"{text}\n".encode(errors="replace"))
    return int(code)


if __name__ == "__main__":
    sys.exit(forward(sys.argv[1:]))
