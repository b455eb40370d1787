import re
import time

from harness.events import AttemptJudged, Planned, RunStarted, SessionInterrupted, SessionStarted
from harness.manifest import Manifest, Settings
from harness.model import Assignment, Report, SessionResult, Spend, Verdict
from harness.search import fold
from harness.search.state import State
from harness.ui.live import LiveView


def test_the_panel_shows_the_run_and_ctrl_c_leaves_a_clean_terminal(harness, toy, gated, terminal):
    shown = terminal(harness, "start", toy, "--jobs", 2, "--set", "objective.benchmark=25")

    shown.wait_for("generation 2 of 8", "20 (80.0000% of the benchmark, 25)", "attempt 4  ", "╯")
    assert "attempt 2 scored 20" in shown.text and "cost unknown" in shown.text
    assert re.search(r"02-\S+ +20 +alive", shown.text)
    shown.process.sendintr()

    assert shown.finish() == 130
    assert "harness resume toy-1" in shown.text
    assert "│" not in shown.text and not shown.screen.cursor.hidden


def test_the_panel_fits_a_small_terminal_and_heeds_no_color(harness, toy, terminal):
    agent = toy.agent("answer(attempt + 1)")
    size = ("--generations", 1, "--population", 6)
    options = {"env": {"NO_COLOR": "1"}, "rows": 16, "columns": 50}

    shown = terminal(harness, "start", toy, "--agent", agent, *size, **options)

    shown.wait_for("╭─ toy-1", "more", "╯")
    assert shown.finish() == 0
    assert not re.search(r"\x1b\[(\d+;)*[349]\d(;\d+)*m", shown.raw)


def test_a_spent_quota_is_counted_down(capsys, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    manifest = Manifest.model_validate({"objective": {"direction": "maximize"}})
    report = Report(failure="[red]quota\x1b[2J spent", trouble="outage", retry_at=4600)
    view = LiveView("run", state := State())
    for event in (
        RunStarted(Settings(manifest=manifest), "", ""),
        AttemptJudged(0, Verdict("scored", 1)),
        Planned((Assignment(1, 1, "one", "explore", agent="claude"),)),
        SessionStarted(1, Spend()),
        SessionInterrupted(1, SessionResult(report, "", "", 0, "", "")),
    ):
        fold.apply(state, event, 1000)
        view.show(event)
    monkeypatch.setattr(time, "time", lambda: 1060.0)

    view._console.print(view._draw())

    shown = capsys.readouterr().err
    assert "attempt 1 will start again in 1:00:00" in shown
    assert "claude goes on in 59:00: [red]quota\ufffd[2J spent" in shown
