"""`doctor` and `setup`: this machine's sandbox, toolchains and coding CLIs."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from harness.agents import scripted
from harness.agents.adapter import user_folder
from harness.agents.api.dialects import DIALECTS
from harness.agents.credentials import run_helper
from harness.agents.readers import tail
from harness.agents.registry import CLIS
from harness.commands.common import emit, json_option, sandbox_option
from harness.errors import Fault, UserError, suggestion
from harness.files import write_files
from harness.manifest import AgentConfig
from harness.model import File, digest
from harness.problem.contents import BUNDLED
from harness.sandbox import canary, system
from harness.sandbox.sandbox import Sandbox
from harness.sandbox.spec import ProcessLimits, ProcessSpec

_PROBLEM = {
    "problem.yaml": "objective: {direction: maximize}\nsearch: {polish: 0}\n",
    "problem.md": "Return a larger number.\n",
    "seed/solution.py": "def solve(): return 1\n",
    "evaluator.py": "def evaluate(candidate, task): return candidate.call('solution.py:solve')\n",
}
_BETTER = "def solve(): return 2"
_TRIAL_SECONDS = 180
_SOURCES = {
    "files.py": "import os, shutil\nos.mkdir('a')\nos.rename(shutil.copy('main.c', 'b'), 'a/b')\n",
    "pool.py": "import multiprocessing\nif __name__ == '__main__':\n"
    "    with multiprocessing.Pool(2) as pool: pool.map(abs, [1, 2])\n",
    "main.c": "int main(void) { return 0; }\n",
    "Cargo.toml": '[package]\nname = "main"\nversion = "0.1.0"\n[workspace]\n',
    "src/lib.rs": "",
    "src/main.rs": "fn main() {}\n",
    "main.go": "package main\nfunc main() {}\n",
    "Main.java": "class Main { public static void main(String[] words) {} }\n",
}
# By name: the program that is looked for, what it does, and the command.
_TOOLS = {
    "files": ("python", "copies a file and renames it into another folder", "python files.py"),
    "python": ("python", "starts a process pool", "python pool.py"),
    "cc": ("cc", "builds and runs a program", "cc main.c && ./a.out"),
    "c++": ("c++", "builds and runs a program", "c++ -x c++ main.c && ./a.out"),
    "cargo": ("cargo", "builds and runs a project", "cargo run --quiet --offline"),
    "go": ("go", "compiles a file", "go tool compile -p main main.go"),
    "java": ("javac", "builds and runs a program", "javac Main.java && java Main"),
    "node": ("node", "runs a script", "node -e 0"),
    "ruby": ("ruby", "runs a script", "ruby -e 0"),
    "julia": ("julia", "runs a script", "julia -e 0"),
    **{
        name: (name, "starts", f"{name} --version")
        for name in ("git", "make", "cmake", "npm", "mvn", "php", "nvcc")
    },
}

_SKILL = "skills/harness/SKILL.md"
_INSTALLED = (
    ".installed"  # Beside the skill: its digest, which tells an upgrade from a user's edit.
)


@click.command()
@sandbox_option
@json_option
def doctor(sandbox: bool | None, as_json: bool) -> None:
    """Say which agents can run here and who would pay, and whether the sandbox holds.

    Each toolchain on PATH is run in the sandbox, as are a rename and a process pool.
    Each CLI that has someone to pay makes one attempt in the sandbox, against a scripted model on
    this machine. That costs nothing, and so cannot tell a valid key from a revoked one. It exits 1
    if the sandbox does not hold.

    \b
    harness doctor
    """
    if sandbox is False:
        raise UserError("--sandbox none", "that leaves no sandbox to test", "Name another one")
    proof, tools = _sandbox()
    with ThreadPoolExecutor() as pool:
        clis = list(pool.map(_cli, CLIS))
    emit({"sandbox": proof, "tools": tools, "agents": [*clis, _api()]}, as_json, _doctor_text)
    sys.exit(not proof["holds"])


def _sandbox() -> tuple[dict[str, Any], list[dict[str, Any]]]:
    path = system.base_environment()["PATH"]
    names = [
        name
        for name, (program, *_) in _TOOLS.items()
        if program == "python" or shutil.which(program, path=path)
    ]
    try:
        sandbox, checks = canary.first_that_holds(True, deny=[])
        with closing(sandbox), ThreadPoolExecutor(system.cores()) as pool:
            tools = list(pool.map(partial(_tool, sandbox), names))
        detail = " ".join([f"{sandbox.name} passed {len(checks)} checks.", *sandbox.notices])
        return {"holds": True, "detail": detail, "checks": checks}, tools
    except (UserError, Fault) as error:
        return {"holds": False, "detail": str(error).removeprefix("sandbox: "), "checks": []}, []


def _tool(sandbox: Sandbox, name: str) -> dict[str, Any]:
    _, deed, command = _TOOLS[name]
    with tempfile.TemporaryDirectory() as folder, closing(sandbox.runner()) as runner:
        write_files(root := Path(folder), {p: File(text.encode()) for p, text in _SOURCES.items()})
        script = f'python() {{ "$0" "$@"; }}; {command}'
        spec = ProcessSpec(
            folder,
            sandbox.environment(root),
            sandbox.permissions([], [root]),
            ProcessLimits(_TRIAL_SECONDS),
            ("/bin/sh", "-c", script, sys.executable),
        )
        ended = runner.run(spec)
    said = " ".join((ended.stderr or ended.stdout).split())[-300:] or "it said nothing"
    failure = f"`{command}` fails in the sandbox: {said}"
    detail = failure if ended.returncode else deed
    return {"tool": name, "ready": not ended.returncode, "detail": detail}


def _cli(name: str) -> dict[str, Any]:
    cli = CLIS[name](AgentConfig(use=name))
    found: dict[str, Any] = {"agent": name, "installed": False, "path": None, "payer": None}
    try:
        found |= {"path": cli.locate(), "installed": True}
        auth = cli.auth()
        found["payer"] = auth.kind
        for helper in auth.helpers.values():
            run_helper(helper)
        if not cli.trial(""):
            untried = "; not tried, as this machine's settings would send it to a real provider"
            return found | {"ready": True, "detail": auth.description + untried}
        failure = _trial(name)
    except UserError as error:
        return found | {"ready": False, "detail": f"{error.cause}. {error.remedy}"}
    return found | {"ready": not failure, "detail": failure or auth.description}


def _trial(name: str) -> str | None:
    """Why a run of one attempt fails, if it does. It has a home of its own and no credentials."""
    with scripted.Server(_answer) as server, tempfile.TemporaryDirectory() as folder:
        trial = CLIS[name](AgentConfig(use=name)).trial(server.url)
        assert trial
        (model, variables), root = trial, Path(folder)
        write_files(
            root / "problem", {path: File(text.encode()) for path, text in _PROBLEM.items()}
        )
        (root / "home").mkdir()
        # The server is also its proxy, and refuses to reach any other host.
        env = system.environment(root / "home", ["PYTHONPATH"]) | variables
        env |= {"HTTPS_PROXY": server.url, "HTTP_PROXY": server.url, "NO_PROXY": "127.0.0.1"}
        env |= {"HARNESS_SCRATCH": str(root / "scratch")}
        argv = [sys.executable, "-m", "harness", "start", "problem", "--json"]
        argv += ["--agent", f"{name}:{model or ''}".rstrip(":"), "--set", "budget.attempts=1"]
        try:
            done = subprocess.run(
                argv, cwd=root, env=env, capture_output=True, timeout=_TRIAL_SECONDS
            )
        except subprocess.TimeoutExpired:
            return f"it did not finish an attempt with a scripted model in {_TRIAL_SECONDS} s"
    with suppress(ValueError, LookupError, TypeError):
        if json.loads(done.stdout)["best"]["score"] == 2:
            return None
    said = done.stderr.decode(errors="replace")
    attempt = re.search(r"attempt 1\b.*", said)
    why = _tool_result(server.requests) or (attempt[0] if attempt else tail(said))
    return f"it fails in the sandbox with a scripted model: {' '.join(why.split())}"


def _answer(request: scripted.Json) -> scripted.Answer:
    if scripted.has_tool_result(request):
        return scripted.Say("Done.")
    if request.get("tools") or "input" in request:
        return scripted.Run(f"harness eval && echo '{_BETTER}' > solution.py")
    return scripted.Say(f"solution.py\n```\n{_BETTER}\n```\n")  # Aider has no tools.


def _tool_result(requests: list[scripted.Json]) -> str:
    """Only the model is told why a tool failed."""
    if not (requests and scripted.has_tool_result(last := requests[-1])):
        return ""
    turns = last.get("messages") or last.get("input") or last["contents"]
    result = next(filter(scripted.has_tool_result, reversed(turns)), None)
    return f"its tool answered {json.dumps(result)[:600]}"


def _api() -> dict[str, Any]:
    keys = system.variables(name for each in DIALECTS.values() for name in each.keys)
    names = [*keys, *system.variables(["OPENAI_BASE_URL"])]
    usual = dict.fromkeys(each.keys[0] for each in DIALECTS.values())
    lack = f"it has no key. Export one of {', '.join(usual)}"
    found = {"agent": "api", "installed": True, "path": None, "payer": "key" if keys else None}
    return found | {"ready": bool(names), "detail": f"with {', '.join(names)}" if names else lack}


def _doctor_text(found: dict[str, Any]) -> str:
    rows = [("sandbox", found["sandbox"]["holds"], found["sandbox"]["detail"])]
    rows += [(each["tool"], each["ready"], each["detail"]) for each in found["tools"]]
    rows += [(each["agent"], each["ready"], each["detail"]) for each in found["agents"]]
    return "\n".join(
        f"{name:<9} {'ready' if ok else 'no':<6} {detail}" for name, ok, detail in rows
    )


def _skill_folders() -> dict[str, Path]:
    """Where each CLI looks for a user's `skills`."""
    return {
        "claude": user_folder("CLAUDE_CONFIG_DIR", ".claude"),
        "codex": Path.home() / ".agents",
        "gemini": user_folder("GEMINI_CLI_HOME", "") / ".gemini",
        "opencode": user_folder("XDG_CONFIG_HOME", ".config") / "opencode",
    }


@click.command()
@click.argument("agent")
@json_option
def setup(agent: str, as_json: bool) -> None:
    """Install the skill with which AGENT, your own coding CLI, drives harness.

    AGENT is claude, codex, gemini or opencode. A skill that you have edited is never replaced.

    \b
    harness setup claude
    """
    if (folder := _skill_folders().get(agent.lower())) is None:
        raise UserError(
            agent, "no place is known for its skills", suggestion(agent, _skill_folders())
        )
    skill, path = (BUNDLED / "plugin" / _SKILL).read_bytes(), folder / _SKILL
    record, ours = path.with_name(_INSTALLED), {digest(skill)}
    with suppress(FileNotFoundError):
        ours.add(record.read_text(errors="replace"))
    if path.exists() and digest(path.read_bytes().replace(b"\r\n", b"\n")) not in ours:
        raise UserError(path, "it holds your own edits", "To replace it, move it away first")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(skill)
    record.write_text(digest(skill))
    words = f'Installed {path}\nStart {agent.lower()} in your project, and say "make this faster".'
    emit({"agent": agent.lower(), "path": str(path)}, as_json, lambda _: words)
