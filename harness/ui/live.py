"""A run as it goes, on a terminal: the event lines, above a panel that keeps itself current."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from harness import activity, events
from harness.search.state import State
from harness.ui import sessions, text
from harness.ui.progress import LineDisplay
from harness.ui.text import COLOURS, tone
from harness.ui.views import (
    lineage_state,
    pauses,
    seconds_by_now,
    unpriced_sessions,
    weaker_guarantees,
)

_MOST_ROWS, _MOST_STEPS = 8, 2
_OTHER_LINES = 12  # Of the panel, and a few for the events above it.
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAMES_A_SECOND = 4


class LiveView(LineDisplay):
    def __init__(self, name: str, state: State) -> None:
        super().__init__(state)
        self._name, self._console = name, Console(stderr=True, highlight=False)
        self._panel: RenderableType = Text("")

    @contextmanager
    def on_screen(self) -> Iterator["LiveView"]:
        live = Live(
            console=self._console,
            get_renderable=self._draw,
            refresh_per_second=_FRAMES_A_SECOND,
            transient=True,
            redirect_stdout=False,
        )
        live.start()
        try:
            with activity.shown_elsewhere():
                yield self
        finally:
            with suppress(OSError):  # The terminal may have been closed.
                live.stop()

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.SessionStarted):
            return
        for line in self.lines(event):
            self.say(line, self._style(event))

    def say(self, line: str, style: str = "") -> None:
        with suppress(OSError):
            self._console.print(Text(text.inert(line), style), soft_wrap=True)

    def _style(self, event: events.Event) -> str:
        match event:
            case events.AttemptJudged(number) if self.state.best is self.state.attempts[number]:
                return "bold green" if number else ""
            case events.AttemptJudged(_, verdict) if verdict.score is None:
                return COLOURS[tone(verdict.kind)]
            case events.Planned():
                return "dim"
        return ""

    def _draw(self) -> RenderableType:
        # This runs in Rich's thread while the driver changes the state: a torn frame is skipped.
        with suppress(RuntimeError, LookupError):
            if self.state.seed.verdict:
                rows = min(_MOST_ROWS, max(1, (self._console.height - _OTHER_LINES) // 2))
                self._panel = Panel(
                    Group(self._overview(), *self._sessions(rows), *self._lineages(rows)),
                    box.ROUNDED,
                    title=Text(self._name, "bold"),
                    title_align="left",
                    subtitle=Text("Ctrl-C stops · `harness ui` shows more", "dim"),
                    subtitle_align="right",
                    border_style="bright_black",
                    width=min(100, self._console.width),
                )
        doing = [text.busy_line(*each) for each in activity.current() if each[1] > 1][:_MOST_STEPS]
        if not (doing or self.state.seed.verdict):
            doing = ["Scoring the seed…"]
        lines = (Text(each, "dim", no_wrap=True, overflow="ellipsis") for each in doing)
        return Group(*lines, *[self._panel] * bool(self.state.seed.verdict))

    def _overview(self) -> Table:
        state, spend = self.state, self.state.accounts.spend
        grid = Table.grid(Column(style="dim", no_wrap=True), Column(ratio=1), padding=(0, 2))
        grid.expand = True
        objective = state.manifest.objective
        score = state.best.reported_score if state.best else None
        grid.add_row("Progress", self._progress())
        on = text.on_split(state.manifest)
        best = text.against(score, objective.benchmark, objective.direction, on)
        grid.add_row("Best", Text(best, "bold"))
        spent = text.spend(spend.usd, spend.tokens, unpriced_sessions(state))
        has_spent = spend.usd is not None or any(
            a.sessions for a in state.accounts.by_agent.values()
        )
        seconds = seconds_by_now(state, time.time())
        grid.add_row("Spent", text.clock(seconds) + f", {spent}" * has_spent)
        for pause in pauses(state, time.time()):
            grid.add_row("Waiting", Text(text.waiting(pause), "yellow"))
        for notice in weaker_guarantees(state):
            grid.add_row("Note", Text(notice, "yellow"))
        if state.stopping:
            grid.add_row("Stopping", "no further session starts")
        return grid

    def _progress(self) -> RenderableType:
        state, budget = self.state, self.state.manifest.budget
        words = f"generation {state.generation}"
        words += f" of {budget.generations}" if budget.generations else ""
        words += f", {text.count(state.judged, 'attempt')} judged"
        population = state.manifest.search.population
        used = [
            (state.judged, budget.generations and budget.generations * population),
            (state.judged, budget.attempts),
            (state.accounts.spend.usd, budget.usd),
            (state.accounts.spend.tokens, budget.tokens),
            (state.elapsed / 60, budget.minutes),
        ]
        share = max(((amount or 0) / cap for amount, cap in used if cap), default=0)
        line = Table.grid(padding=(0, 2))
        line.add_row(ProgressBar(1, share, width=20, complete_style="cyan"), words)
        return line

    def _sessions(self, most: int) -> list[RenderableType]:
        state, now = self.state, time.time()
        numbers = sorted([*state.in_session, *state.unjudged])
        spinner = _SPINNER[int(now * _FRAMES_A_SECOND) % len(_SPINNER)]
        if not numbers:
            return [] if state.waiting else ["", f"{spinner} measuring the leaders again"]
        table = _table(("at work", "operator", "lineage", "agent", "time"))
        for number in numbers[:most]:
            work = (session := state.work(number)).assignment
            seconds = now - session.started_at
            doing = text.clock(seconds) if number in state.in_session else "scoring"
            who = f"{spinner} {sessions.name(session)}"
            cells = (who, work.operator, work.lineage, work.agent, doing)
            table.add_row(*(Text(text.one_line(cell, 24)) for cell in cells))
        return ["", table, *_more(len(numbers) - most)]

    def _lineages(self, most: int) -> list[RenderableType]:
        state = self.state
        table = _table(("lineage", f"best{text.on_split(state.manifest)}", "state"))
        leader = state.lineages.get(state.best.assignment.lineage) if state.best else None
        alive, latest = state.alive.values(), reversed(state.lineages.values())
        candidates = (leader, *islice(alive, most), *islice(latest, most))
        for each in islice({each.name: each for each in candidates if each}.values(), most):
            score = text.number(each.best.reported_score if each.best else None)
            fate = lineage_state(state, each)[0]
            word = Text(fate, COLOURS[tone(fate)])
            style = "bold" if each is leader else ""
            table.add_row(Text(text.one_line(each.name, 40)), score, word, style=style)
        return ["", table, *_more(len(state.lineages) - most)] if state.lineages else []


def _table(header: Sequence[str]) -> Table:
    columns = (Column(each, no_wrap=True) for each in header)
    return Table(*columns, box=None, pad_edge=False, header_style="dim")


def _more(hidden: int) -> list[RenderableType]:
    return [Text(f"and {hidden:,} more", "dim")] if hidden > 0 else []
