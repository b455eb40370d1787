"""A run as HTML. The dashboard and the report are the same page."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.model import SEED, shorten
from harness.search.budget import is_free
from harness.search.state import State
from harness.store.runs import StoredRun
from harness.ui import artifacts, excerpts, terminal, text, tradeoffs, views
from harness.ui.climb import climbs

_MAX_CHARACTERS = 200_000  # Of one diff, prompt or transcript.


def dashboard(run: StoredRun, version: str, everything: bool) -> str:
    return _page(_overview(run, everything), live=True, version=version, details={})


def report(run: StoredRun, everything: bool) -> str:
    numbers = excerpts.worth_detail(run.state, everything)
    details = {number: Markup(detail(run, number)) for number in numbers}
    return _page(_overview(run, everything), live=False, version="", details=details)


def detail(run: StoredRun, number: int) -> str:
    view = views.attempt_in_full(run, number)
    view |= {key: shorten(view[key], _MAX_CHARACTERS) for key in ("diff", "prompt", "transcript")}
    metrics = dict.fromkeys(name for each in view["splits"].values() for name in each)
    return _render(
        "attempt.html",
        run=run.name,
        attempt=view,
        metrics=metrics,
        last=len(run.state.attempts) - 1,
        previews=artifacts.previews(run, run.attempt(number)),
    )


def _overview(run: StoredRun, everything: bool) -> dict[str, Any]:
    state, status = run.state, views.status(run)
    best = state.best or state.seed
    pictures = [each for each in artifacts.previews(run, best) if each.picture]
    at_work = sorted([*state.in_session, *state.unjudged]) if status["state"] == "running" else []
    return {
        "status": status,
        "problem": Path(status["problem"]).name,
        "agents": [_agent_label(state, each) for each in status["agents"]],
        "budget": state.manifest.budget,
        "verdicts": excerpts.verdict_counts(state),
        "charts": climbs(state),
        "winner": views.attempt(best) if best.rank else None,
        "picture": pictures[0] if pictures else None,
        "at_work": [state.work(each).assignment for each in at_work if each != SEED],
        "said": [each.text for each in state.steering if each.action == "say"],
        "stopping": state.stopping,
        "tree": excerpts.lineage_tree(state, everything),
        "lists": excerpts.attempt_lists(state, everything),
        "grid": tradeoffs.grid_table(state),
        "front": tradeoffs.front_charts(state),
    }


def _agent_label(state: State, agent: str) -> str:
    return text.one_line(agent, 40) + " (no language model)" * is_free(state.manifest, agent)


def _page(overview: dict[str, Any], **values: Any) -> str:
    script = _asset("page.js")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    # Should any markup slip through, it can neither run nor load anything.
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    ) + "; connect-src 'self'" * values["live"]
    style = _asset("page.css") + _asset("chart.css")
    return _render("page.html", policy=policy, script=script, style=style, **overview, **values)


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "web" / name).read_text(encoding="utf-8"))


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("harness.ui", "web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: text.inert(value) if type(value) is str else value,
    )
    templates.filters |= {
        "number": text.number,
        "one_line": text.one_line,
        "clock": text.clock,
        "counted": text.count,
        "waiting": text.waiting,
        "tone": terminal.tone,
        "diff_tone": terminal.diff_tone,
    }
    templates.globals |= {"cost": text.cost, "spend": text.spend}
    return templates
