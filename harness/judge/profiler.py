"""Finds the toolchains, and where a program spends its time. This runs in the program's sandbox.

As a script it wraps a command, whose Python processes load it again as `sitecustomize`. So it
imports nothing but the standard library, and little of that at the top.
"""

from __future__ import annotations

import cProfile
import os
import sys
from collections import Counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

_ROWS, _NAME_CHARACTERS, _LEAST_SHARE = 15, 110, 0.005
_PROJECT = os.environ.get("HARNESS_PROFILED") or os.getcwd()
_COMPILED = {".c", ".cc", ".cpp", ".cxx", ".rs", ".go", ".zig", ".f90", ".pyx"}
# Each tool's question, and the suffixes or names of the files that make it matter.
_TOOLCHAINS = {
    "python3 --version": {".py"},
    "cc --version": {".c", ".pyx"},
    "c++ --version": {".cc", ".cpp", ".cxx"},
    "clang --version": {".c", ".cc", ".cpp", ".cxx"},
    "cmake --version": {"CMakeLists.txt"},
    "make --version": {"Makefile"},
    "rustc --version": {".rs"},
    "cargo --version": {".rs"},
    "go version": {".go"},
    "node --version": {".js", ".mjs", ".cjs", ".ts"},
    "java --version": {".java", ".kt"},
    "ruby --version": {".rb"},
}
# NODE_OPTIONS refuses --cpu-prof in older versions, so this starts the same profiler by hand.
_NODE_HOOK = """
const session = new (require("inspector").Session)();
session.connect();
session.post("Profiler.enable");
session.post("Profiler.start");
process.on("exit", () => session.post("Profiler.stop", (error, done) => {
  if (done) require("fs").writeFileSync(`${__dirname}/${process.pid}.v8`, JSON.stringify(done));
}));
"""
_profile = cProfile.Profile()


def start() -> None:
    _profile.enable()


def report() -> str:
    return _table("cProfile, share of the time", _python_costs())


def toolchains() -> str:
    import subprocess

    present, lines = _file_kinds(), []
    for question in (each for each, kinds in _TOOLCHAINS.items() if kinds & present):
        done = subprocess.run(question, shell=True, capture_output=True, text=True)
        if done.returncode == 0 and done.stdout.strip():
            lines.append(f"{question.split()[0]}: {done.stdout.strip().splitlines()[0]}")
    return "\n".join(lines)


def profile_command(seconds: float, argv: list[str]) -> str:
    """Each profiler that is tried ends the command after `seconds`."""
    import json
    import tempfile
    import time
    from pathlib import Path

    stdin = sys.stdin.buffer.read()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "sitecustomize.py").write_bytes(Path(__file__).read_bytes())
        (folder / "hook.cjs").write_text(_NODE_HOOK)
        hooks = {
            "HARNESS_PROFILED": _PROJECT,
            "PYTHONPATH": os.pathsep.join(filter(None, [name, os.environ.get("PYTHONPATH")])),
            "NODE_OPTIONS": f'--require "{folder}/hook.cjs" {os.environ.get("NODE_OPTIONS", "")}',
        }
        began = time.monotonic()
        extent = _run(argv, stdin, seconds, hooks)
        took = time.monotonic() - began
        python = sum((Counter(json.loads(x.read_text())) for x in folder.glob("*.own")), Counter())
        node = sum((_node_costs(each) for each in folder.glob("*.v8")), Counter())
        tool, costs = max(
            ("cProfile", python), ("V8's profiler", node), key=lambda each: sum(each[1].values())
        )
        table = _table(f"{tool}, share of the time{extent}", costs)
        # A script that only starts a compiled program says nothing of where the time goes.
        if sum(costs.values()) < took / 4 and _COMPILED & _file_kinds():
            return _compiled(argv, stdin, seconds, folder) or table
        return table


def _compiled(argv: list[str], stdin: bytes, seconds: float, folder: Path) -> str:
    """perf needs a system call that the sandbox denies, so there it falls to Valgrind."""
    import shutil
    import subprocess

    data = str(folder / "perf.data")
    record = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-o", data]
    costs: Counter[str] = Counter()
    if (
        shutil.which("perf")
        and not subprocess.run([*record, "true"], capture_output=True).returncode
    ):
        extent = _run([*record, *argv], stdin, seconds, {})
        listing = ["perf", "report", "-q", "-i", data, "--stdio", "--sort", "symbol"]
        for line in subprocess.run(listing, capture_output=True, text=True).stdout.splitlines():
            if len(words := line.split(None, 2)) == 3:
                costs[words[2].split("   ")[0]] += float(words[0].rstrip("%"))  # type: ignore[assignment]
        return _table(f"perf, share of the time{extent}", costs)
    if not shutil.which("valgrind"):
        return ""
    callgrind = ["valgrind", "--tool=callgrind", "--trace-children=yes", "--vgdb=no"]
    callgrind += ["--compress-strings=no", f"--callgrind-out-file={folder}/%p.grind"]
    extent = _run([*callgrind, *argv], stdin, seconds, {})
    costs = sum((_callgrind_costs(each) for each in folder.glob("*.grind")), costs)
    return _table(f"Callgrind, share of the instructions{extent}", costs)


def _run(argv: list[str], stdin: bytes, seconds: float, variables: dict[str, str]) -> str:
    """Gives the words for a profile that covers only a part of the command."""
    import signal
    import subprocess
    from contextlib import suppress

    process = subprocess.Popen(
        argv,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **variables},
        start_new_session=True,
    )
    with suppress(subprocess.TimeoutExpired):
        process.communicate(stdin, seconds)
        return ""
    os.killpg(process.pid, signal.SIGINT)  # On this signal, profilers still write what they have.
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=3)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    return ", in the start of the run only"


def _python_costs() -> Counter[str]:
    """The own time of the project's functions, and all the time of others that they call."""
    _profile.create_stats()
    costs: Counter[str] = Counter()
    for (path, line, name), (_, _, own, _, callers) in _profile.stats.items():
        if where := _inside(path):
            costs[f"{name} ({where}:{line})"] += own
        elif not path.endswith("subprocess.py") and not path.startswith("<frozen importlib"):
            label = name if path == "~" else f"{name} ({os.path.basename(path)})"
            # A built-in such as `sum` runs the project's own code, which is counted already.
            column = 2 if path == "~" else 3
            costs[label] += sum(row[column] for by, row in callers.items() if _inside(by[0]))
    return costs


def _node_costs(path: Path) -> Counter[str]:
    import json
    from urllib.parse import unquote

    profile, names = json.loads(path.read_text())["profile"], {}
    is_ours = False  # A process that ran none of the project's code is a tool, such as npm.
    for node in profile["nodes"]:
        frame = node["callFrame"]
        name, file = frame["functionName"] or "(anonymous)", unquote(frame["url"])
        if where := _inside(file.removeprefix("file://")):
            is_ours = True
            names[node["id"]] = f"{name} ({where}:{frame['lineNumber'] + 1})"
        elif not file and name not in ("(idle)", "(program)", "(root)", "spawn"):
            names[node["id"]] = name
    costs: Counter[str] = Counter()
    for node, microseconds in zip(profile["samples"], profile["timeDeltas"]):
        if node in names:
            costs[names[node]] += microseconds / 1e6
    return costs if is_ours else Counter()


def _callgrind_costs(path: Path) -> Counter[str]:
    costs: Counter[str] = Counter()
    function, is_call, is_ours = "", False, False
    for line in path.read_text(errors="replace").splitlines():
        if line.startswith("fn="):
            function = line[3:].rstrip("0123456789").removesuffix("'") if "'" in line else line[3:]
        elif line.startswith("ob="):
            is_ours = is_ours or bool(_inside(line[3:]))
        elif line[:1] and line[0] in "0123456789+-*" and not is_call:
            costs[function] += int((*line.split(), "0")[1])
        is_call = line.startswith("calls=")  # The next line holds the callee's cost.
    return costs if is_ours else Counter()


def _inside(path: str) -> str | None:
    """The path within the project, if it is a file of it."""
    whole = os.path.normpath(os.path.join(_PROJECT, path))
    if whole.startswith(_PROJECT + os.sep) and os.path.isfile(whole):
        return whole[len(_PROJECT) + 1 :]
    return None


def _table(title: str, costs: Counter[str]) -> str:
    total = sum(costs.values())
    rows = [
        f"{cost / total:4.0%}  {name[:_NAME_CHARACTERS]}"
        for name, cost in costs.most_common(_ROWS)
        if cost > _LEAST_SHARE * total
    ]
    return "\n".join([title, *rows]) if rows else ""


def _file_kinds() -> set[str]:
    def names() -> Iterator[str]:
        for _, folders, files in os.walk(_PROJECT):
            folders[:] = [x for x in folders if x != "node_modules" and not x.startswith(".")]
            yield from files

    return {each for name in names() for each in (name, os.path.splitext(name)[1])}


def _leave_costs() -> None:
    costs = _python_costs()
    import json

    with open(f"{os.path.dirname(__file__)}/{os.getpid()}.own", "w") as file:
        json.dump(costs, file)


if __name__ == "sitecustomize":
    import atexit

    atexit.register(_leave_costs)
    start()
elif __name__ == "__main__":
    print(profile_command(float(sys.argv[1]), sys.argv[2:]) if sys.argv[1:] else toolchains())
