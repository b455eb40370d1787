"""A run as it goes, on a terminal: the event lines, above a panel that keeps itself current."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from harness import events
from harness.search.state import State
from harness.ui import text
from harness.ui.progress import Lines

_ROWS = 8
_STYLES = {"alive": "green", "pruned": "dim", "disqualified": "red"}


class LiveView(Lines):
    def __init__(self, name: str, state: State) -> None:
        super().__init__(state)
        self._name, self._console = name, Console(stderr=True, highlight=False)
        self._since: dict[int, float] = {}
        self._panel: RenderableType = Text("Scoring the seed…")

    @contextmanager
    def on_screen(self) -> Iterator["LiveView"]:
        with Live(console=self._console, get_renderable=self._draw, transient=True):
            yield self

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.SessionStarted):
            self._since[event.attempt] = time.monotonic()
        else:
            super().show(event)

    def say(self, line: str) -> None:
        with suppress(OSError):
            self._console.print(Text(text.inert(line)))

    def _draw(self) -> RenderableType:
        # This runs in Rich's thread while the driver changes the state: a torn frame is skipped.
        with suppress(RuntimeError, KeyError):
            if self.state.seed.verdict:
                parts = Group(self._overview(), "", self._sessions(), self._lineages())
                self._panel = Panel(parts, title=Text(self._name), title_align="left")
        return self._panel

    def _overview(self) -> Table:
        state, grid = self.state, Table.grid(padding=(0, 2))
        last, spend = state.manifest.budget.generations, state.accounts.spend
        population = state.manifest.search.population
        done = state.judged
        grid.add_row(
            "Generation", f"{state.generation} of {last}" if last else str(state.generation)
        )
        grid.add_row("Progress", ProgressBar(last and last * population, done, width=40))
        best = text.against(
            state.best.score if state.best else None, state.manifest.objective.benchmark
        )
        grid.add_row("Best", Text(best, "bold"))
        grid.add_row("Spend", text.spend(spend.usd, spend.tokens))
        for account in state.accounts.by_agent.values():
            if (left := account.paused_until - time.time()) > 0:
                grid.add_row(
                    "Waiting",
                    Text(f"{_clock(left)} more: {text.one_line(account.pause_reason, 60)}"),
                )
        return grid

    def _sessions(self) -> Table:
        table = Table("at work", "operator", "lineage", "agent", "time", box=None, pad_edge=False)
        for number in sorted([*self.state.in_session, *self.state.unjudged])[:_ROWS]:
            assignment = self.state.work(number).assignment
            seconds = time.monotonic() - self._since.get(number, time.monotonic())
            doing = _clock(seconds) if number in self.state.in_session else "scoring"
            cells = (
                f"attempt {number}",
                assignment.operator,
                assignment.lineage,
                assignment.agent,
                doing,
            )
            table.add_row(*(Text(text.one_line(cell, 30)) for cell in cells))
        return table

    def _lineages(self) -> Table:
        table = Table("lineage", "best", "state", box=None, pad_edge=False)
        latest = islice(reversed(self.state.lineages.values()), _ROWS)
        shown = {each.name: each for each in (*self.state.alive.values(), *latest)}
        for each in islice(shown.values(), _ROWS):
            score = text.number(each.best.score if each.best else None)
            table.add_row(Text(each.name), score, each.state, style=_STYLES[each.state])
        return table


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
