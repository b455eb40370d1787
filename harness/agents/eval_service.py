"""Serves `harness eval` to one session, from outside its sandbox."""

import json
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harness.agents.eval_client import ADDRESS_VARIABLE
from harness.agents.workspace import Workspace
from harness.errors import Interrupted
from harness.judge.meter import Meter


@contextmanager
def serving(workspace: Workspace, meter: Meter) -> Iterator[dict[str, str]]:
    """Gives the variable that the client needs. Loopback, since Unix sockets are denied."""
    token = secrets.token_hex(16)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(
            target=_serve, args=(listener, token, workspace, meter), daemon=True
        )
        server.start()
        try:
            yield {ADDRESS_VARIABLE: f"{listener.getsockname()[1]}:{token}"}
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            server.join()


def _serve(listener: socket.socket, token: str, workspace: Workspace, meter: Meter) -> None:
    while True:
        try:
            client, _ = listener.accept()
        except OSError:
            return
        with client, suppress(OSError, Interrupted):
            client.settimeout(2)
            if secrets.compare_digest(client.recv(len(token)), token.encode()):
                changes, breach = workspace.read()
                verdict = breach or meter.measure(changes)
                reply = {
                    "verdict": verdict.kind,
                    "score": verdict.score,
                    "metrics": verdict.metrics,
                    "reason": verdict.reason,
                    "notes": verdict.notes,
                }
                client.sendall(json.dumps(reply).encode())
