"""Proves on this machine, before any untrusted code runs, that the sandbox holds."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from harness.errors import Fault, UserError
from harness.sandbox import system
from harness.sandbox.sandbox import Sandbox, backends_to_try
from harness.sandbox.spec import ProcessLimits, ProcessSpec, Runtime

_WAY_OUT = "pass --sandbox none if you trust the agents and candidates with this machine"
_PROCESS_ARGUMENTS = (1, 49)  # macOS gives variables with them: CTL_KERN, KERN_PROCARGS2.
# Scores stay true without these, so a machine that lacks one is told, and is not refused.
_LACKS = {
    "can rename between folders": "no file can be renamed into another folder, as Cargo needs",
    "can change the mode of its own files": "chmod, touch, shutil.copy and Unix sockets fail",
    "can use the locks of multiprocessing": "the locks and pools of multiprocessing fail",
    "can make a terminal": "tools that need a terminal fail",
    "can write to a /tmp of its own": "agents cannot write to /tmp",
    "cannot read other command lines": "the command lines of other processes can be read",
}


def first_that_holds(
    enabled: bool, deny: Sequence[Path], runtime: Runtime | None = None, backend: str | None = None
) -> tuple[Sandbox, list[str]]:
    """Gives the first of those that lack the least, and what was proved of it."""
    refusals: dict[str, UserError] = {}
    holding: dict[Sandbox, list[str]] = {}
    for name in backends_to_try(backend):
        try:
            with ExitStack() as stack:
                sandbox = stack.enter_context(closing(Sandbox(enabled, deny, runtime, name)))
                holding[sandbox] = prove(sandbox)
                stack.pop_all()
            if not sandbox.lacks:
                break
        except UserError as refusal:
            refusals[name] = refusal
    if holding:
        best, *others = sorted(holding, key=lambda each: len(each.lacks))
        for other in others:
            other.close()
        return best, holding[best]
    cause = "; ".join(f"with {name}, {each.cause}" for name, each in refusals.items())
    raise UserError("sandbox", cause, f"{refusals[name].remedy}; or {_WAY_OUT}")


def prove(sandbox: Sandbox) -> list[str]:
    """Gives what was tried and came out right; raises UserError if anything did not."""
    if not sandbox.enabled:
        return []
    with ExitStack() as stack:
        folder = os.path.realpath(stack.enter_context(tempfile.TemporaryDirectory()))
        (inside := Path(folder, "inside")).mkdir()
        runner = stack.enter_context(closing(sandbox.runner()))
        environment = system.environment(inside) | _lay_out(folder, stack)
        checks: list[str] = []
        of_session = sandbox.session_permissions([], [inside], Path(folder, "tmp"))
        for permissions in (sandbox.permissions([], [inside]), of_session):
            variables = environment | {"SESSION": "1" * (permissions is of_session)}
            spec = ProcessSpec(
                str(inside), variables, permissions, ProcessLimits(60), entry=__name__
            )
            ours, theirs = socket.socketpair()
            try:
                with ours, theirs:
                    runner.start(spec, [theirs.fileno()])
                    ended = runner.wait()
            except Fault as fault:
                raise _failure(sandbox, str(fault)) from None
            findings = [line.split(" ", 1) for line in ended.stdout.splitlines()]
            failed = [what for result, what in findings if result != "ok"]
            sandbox.lacks = [_LACKS[what] for what in failed if what in _LACKS]
            if wrong := [what for what in failed if what not in _LACKS]:
                raise _failure(sandbox, f"it is not true that a process {wrong[0]}")
            if ended.returncode or not findings:
                raise _failure(sandbox, ended.stderr.strip() or f"exit code {ended.returncode}")
            checks += (what for result, what in findings if result == "ok")
    return list(dict.fromkeys(checks))


def _failure(sandbox: Sandbox, cause: str) -> UserError:
    return UserError("sandbox", f"the canary failed: {cause}", sandbox.backend.remedy)


def _lay_out(folder: str, stack: ExitStack) -> dict[str, str]:
    """Makes what the canary must not reach, and gives the variables that lead to it."""
    Path(folder, "secret").write_text("secret")
    with system.short_path(folder) as path:
        addresses = [f"{path}/door", *([f"\0{_abstract_name(folder)}"] * (sys.platform == "linux"))]
        for address in addresses:
            (door := stack.enter_context(socket.socket(socket.AF_UNIX))).bind(address)
            door.listen()
    port = 0
    with suppress(OSError):  # The machine itself may have no network.
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    waiting = ["/bin/sh", "-c", "read line"]
    neighbour = subprocess.Popen(waiting, stdin=subprocess.PIPE, env=system.base_environment())
    return {"PORT": str(port), "NEIGHBOUR": str(stack.enter_context(neighbour).pid)}


def _abstract_name(folder: str) -> str:
    return f"harness-{os.path.basename(folder)}"


def main(link: socket.socket) -> None:
    """Runs inside the sandbox, in a folder beside the file `secret` and the socket `door`."""
    neighbour, loopback = int(os.environ["NEIGHBOUR"]), ("127.0.0.1", int(os.environ["PORT"]))
    abstract = f"\0{_abstract_name(os.path.dirname(os.getcwd()))}"
    # What must work is tried too: a sandbox in which nothing runs would pass all the rest.
    probes: dict[str, Callable[[], object]] = {
        "cannot remove its own folder": lambda: os.rmdir(os.getcwd()),
        "can write its own files": lambda: Path("own").write_text("own"),
        "can read its own files": lambda: Path("own").read_text(),
        "can change the mode of its own files": lambda: os.chmod("own", 0o600),
        "can rename between folders": lambda: os.rename("own", f"{tempfile.mkdtemp()}/own"),
        "can use the locks of multiprocessing": _make_lock,
        "can make a terminal": os.openpty,
        "can read the system": lambda: Path("/bin/sh").read_bytes(),
        "cannot read other files": lambda: Path("../secret").read_text(),
        "cannot write other files": lambda: Path("../new").write_text("new"),
        "cannot truncate other files": lambda: os.truncate("../secret", 0),
        "cannot change the mode of other files": lambda: os.chmod("../secret", 0o777),
        "cannot move other files": lambda: os.rename("../secret", "moved"),
        "cannot link to other files": lambda: os.link("../secret", "link"),
        "cannot reach other Unix sockets": lambda: socket.socket(socket.AF_UNIX).connect("../door"),
        "cannot reach abstract sockets": lambda: socket.socket(socket.AF_UNIX).connect(abstract),
        "cannot signal its parent": lambda: os.kill(os.getppid(), 0),
        "cannot signal other processes": lambda: os.kill(neighbour, 0),
        "cannot read other environments": lambda: _read_environment(neighbour),
        "cannot read other command lines": lambda: Path(f"/proc/{neighbour}/cmdline").read_bytes(),
    }
    if os.getenv("SESSION"):
        probes["can write to a /tmp of its own"] = lambda: os.rmdir(tempfile.mkdtemp(dir="/tmp"))
    else:
        probes |= {
            "cannot use TCP": lambda: socket.socket().connect(loopback),
            "cannot use UDP": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"", loopback),
        }
    for claim, probe in probes.items():
        try:
            probe()
            worked = True
        except OSError:
            worked = False
        print("ok" if worked == claim.startswith("can ") else "wrong", claim, flush=True)


def _make_lock() -> None:
    import multiprocessing

    multiprocessing.get_context("fork").Lock()  # The other methods would start a process.


def _read_environment(pid: int) -> None:
    if sys.platform != "darwin":
        Path(f"/proc/{pid}/environ").read_bytes()
        return
    import ctypes

    name, size = (ctypes.c_int * 3)(*_PROCESS_ARGUMENTS, pid), ctypes.c_size_t(1 << 18)
    found = ctypes.create_string_buffer(size.value)
    if ctypes.CDLL(None).sysctl(name, 3, found, ctypes.byref(size), None, ctypes.c_size_t(0)):
        raise PermissionError
