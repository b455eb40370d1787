"""Plain text for terminals. Whatever an agent or a candidate wrote stays inert in it."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str | None, width: int = 100) -> str:
    line = " ".join(inert((text or "")[: 4 * width]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.10g}"


def spend(usd: float | None, tokens: int | None) -> str:
    cost = "cost unknown" if usd is None else f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:.2f}"
    return f"{cost}, {tokens:,} tokens" if tokens else cost


def against(score: float | None, benchmark: float | None) -> str:
    if score is None or benchmark is None:
        return number(score)
    share = f"{score / benchmark:.4%} of " if benchmark > 0 else ""
    return f"{number(score)} ({share}the benchmark, {number(benchmark)})"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """By hand, since Rich takes seconds over ten thousand rows."""
    cells = [list(header), *([one_line(str(cell), 200) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def summary(status: dict[str, Any]) -> str:
    """What won, why the run stopped, and what to type next."""
    run, best, state = status["run"], status["best"], status["state"]
    lines = [f"Run {run} is running." if state == "running" else f"Run {run} {_ended(status)}"]
    if best:
        winner = (
            "the seed"
            if best["attempt"] == 0
            else f"attempt {best['attempt']}, on {best['branch']}"
        )
        lines.append(f"Best:  {against(best['score'], status['benchmark'])}, by {winner}")
        if best["interval"]:
            low, high = best["interval"]
            lines.append(f"       noisy: {low:.6g} to {high:.6g} (95%), from fresh measurements")
        if best["holdout"] is not None:
            holdouts = f"{number(best['holdout'])}; the seed's {number(status['seed_holdout'])}"
            lines.append(f"       on the holdout: {holdouts}")
        lines.append(f"Seed:  {number(status['seed_score'])}")
    if status["attempts"]:
        lines.append(f"Spent: {status['attempts']} attempts, {spend(**status['spend'])}")
    if status["sandbox"] == "none":
        lines.append("This run has no sandbox (--sandbox none).")
    commands = [f"harness resume {run}"] if state in ("interrupted", "failed") else []
    if best and status["attempts"]:
        commands += [
            f"harness lineages {run}",
            f"harness show {run} {best['attempt']}",
            f"harness apply {run} --to best",
            f"git -C {shlex.quote(status['repo'])} log --graph --oneline --all",
        ]
    return inert(
        "\n".join(
            [*lines, *(["", "Next:"] if commands else []), *(f"  {each}" for each in commands)]
        )
    )


def _ended(status: dict[str, Any]) -> str:
    if status["state"] == "interrupted":
        return "was interrupted."
    return f"{status['state']}: {status['stop_reason']}"
