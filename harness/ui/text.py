"""Text for terminals, plain or in colour. What an agent or a candidate wrote stays inert."""

import csv
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from math import floor, log10
from typing import Any, TextIO, cast, get_args

import click

from harness.manifest import Manifest
from harness.model import VerdictKind, verdict_traits

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Headings, fences and bold. The stars of `x**2 + y**2` are none of these.
_MARKDOWN = re.compile(r"^#+ .*\n(?=\s*\S)|^```.*|(?<![\w)\]])\*\*([^*\n]+)\*\*(?!\w)", re.M)
COLOURS = {"good": "green", "quiet": "bright_black", "warn": "yellow", "bad": "red", "info": "cyan"}
# Of runs and lineages. A verdict's tone is among its traits.
_STATE_TONES = {
    **dict.fromkeys(["alive", "finished", "running"], "good"),
    **dict.fromkeys(["waiting", "unjudged", "pruned"], "quiet"),
    "scoring": "info",
    **dict.fromkeys(["interrupted", "stopping", "stopped"], "warn"),
}


def inert(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str | None, width: int = 100) -> str:
    line = " ".join((text or "")[: 4 * width].split())
    line = line if line.isprintable() else inert(line)
    return line if len(line) <= width else line[: width - 1] + "…"


def plain(markdown: str) -> str:
    """The start of an agent's words, without the marks that are clutter on one line."""
    return _MARKDOWN.sub(r"\1", markdown[:2000]).strip()


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.10g}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def busy_line(what: str, seconds: float) -> str:
    return f"{one_line(what, 160)} ({clock(seconds)} so far)"


def cost(usd: float | None, unpriced: int = 0) -> str:
    """`unpriced` counts the sessions that did not say what they cost."""
    if usd is None or (unpriced and not usd):
        return "cost unknown"
    # Enough decimals that a small cost never reads as nothing.
    decimals = max(2, 1 - floor(log10(usd))) if usd > 0 else 2
    return f"{'at least ' * bool(unpriced)}${usd:,.{decimals}f}"


def spend(usd: float | None, tokens: int | None, unpriced: int = 0) -> str:
    unknown = f" ({count(unpriced, 'session')} of unknown cost)" if usd and unpriced else ""
    return cost(usd, unpriced) + unknown + (f", {count(tokens, 'token')}" if tokens else "")


def on_split(manifest: Manifest) -> str:
    """The label of a score, where a program has more than one."""
    return f" on {manifest.evaluator.ranking_split}" * (len(manifest.evaluator.splits) > 1)


def against(score: float | None, benchmark: float | None, direction: str, on: str = "") -> str:
    if score is None or benchmark is None:
        return number(score) + on * (score is not None)
    words = f"{share(score, benchmark, direction)} " if benchmark > 0 else ""
    return f"{number(score)}{on} ({words}the benchmark, {number(benchmark)})"


def share(score: float, benchmark: float, direction: str) -> str:
    """Of a positive benchmark. Where less is better, 125% of it would read as a success."""
    if direction == "maximize":
        return f"{score / benchmark:.4%} of"
    if score == benchmark:
        return "equal to"
    percent = f"{100 * abs(score / benchmark - 1):,.4f}".rstrip("0").rstrip(".")
    return f"{percent}% {'above' if score > benchmark else 'below'}"


def columns(rows: Iterable[Sequence[object]]) -> list[list[str]]:
    """Padded cells. By hand, since Rich takes seconds over ten thousand rows."""
    padded = []
    for column in zip(*rows):
        cells = {cell: one_line(cell, 200) for cell in set(map(str, column))}
        width = max(map(len, cells.values()))
        padded.append([cells[str(cell)].ljust(width) for cell in column])
    return list(map(list, zip(*padded)))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("  ".join(row).rstrip() for row in columns([header, *rows]))


def write_csv(rows: Iterable[Iterable[object]], stream: TextIO) -> None:
    def cell(value: object) -> object:
        """A spreadsheet would run text that begins like a formula."""
        if isinstance(value, list):
            value = " ".join(map(str, value))
        if not isinstance(value, str):
            return value
        text = inert(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    # With all text in quotes, a spreadsheet that splits at semicolons finds no formula either.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(cell, row) for row in rows)


def waiting(pause: dict[str, Any]) -> str:
    agent, reason = one_line(pause["agent"], 30), one_line(pause["reason"], 200)
    return f"{agent} goes on in {clock(pause['seconds'])}: {reason}"


def tone(word: str | None) -> str:
    """Of a verdict or a state, in the terminal and the page alike."""
    if word in get_args(VerdictKind):
        return verdict_traits(cast(VerdictKind, word)).tone
    return _STATE_TONES.get(word or "waiting", "bad")


def diff_tone(line: str) -> str:
    if line.startswith(("diff --git", "index ", "--- a/", "+++ b/", "--- /dev", "+++ /dev")):
        return "quiet"
    return {"+": "good", "-": "bad", "@": "info"}.get(line[:1], "")


def paint(text: str, tone: str = "") -> str:
    return click.style(inert(text), fg=COLOURS[tone]) if tone else inert(text)


def paint_diff(diff: str) -> list[str]:
    return [paint(line, diff_tone(line)) for line in inert(diff).removesuffix("\n").split("\n")]


def page(painted: Iterable[str]) -> None:
    """Through the user's pager, if this is a terminal and the lines overflow it."""
    output = "\n".join(painted)
    colour = False if os.environ.get("NO_COLOR") else None
    if output.count("\n") < shutil.get_terminal_size().lines - 1:
        click.echo(output, color=colour)
    else:
        click.echo_via_pager(output, color=colour)
