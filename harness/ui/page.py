"""A run as HTML. The dashboard and the report are the same page."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from hashlib import sha256
from importlib.resources import files
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.events import Steered
from harness.model import SEED, shorten
from harness.resolved_agent import resolve
from harness.search.state import Attempt, Lineage, State
from harness.store.runs import StoredRun
from harness.ui import sessions, story, summary, text, views
from harness.ui.charts import Chart, climbs, front_charts, grid_table
from harness.ui.listings import OTHER_DIFFS, as_tree
from harness.ui.progress import describe_orchestration
from harness.ui.transcript import Step, conversation
from harness.ui.views import View

_ROWS = 100
_TREE_ROWS = 24  # In a longer tree, the living lineages would be hard to find.
_DOTS = 20  # As many as fit in one lineage's row.
_MAX_CHARACTERS = 200_000  # Of one diff, prompt or transcript.
_MOST_STEPS, _STEP_CHARACTERS = 1000, 10_000  # Of a conversation.
_LINK = re.compile(r'(?:href="#attempt-|data-attempt=")(-?\d+)"')
_PICTURES = {
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
_TEXTS = (".txt", ".log", ".md", ".json", ".csv", ".tsv", ".yaml", ".html", "")
_MAX_PICTURE_BYTES, _MAX_PREVIEW_CHARACTERS = 2 << 20, 20_000

_TEMPLATES = Environment(
    loader=PackageLoader("harness.ui", "web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: text.inert(value) if type(value) is str else value,
)
_TEMPLATES.filters |= {
    "number": text.number,
    "one_line": text.one_line,
    "clock": text.clock,
    "counted": text.count,
    "waiting": text.waiting,
    "tone": text.tone,
    "diff_tone": text.diff_tone,
    "so_far": sessions.so_far,
    "cut": partial(shorten, limit=_MAX_CHARACTERS),
}
_TEMPLATES.globals |= {
    "cost": text.cost,
    "spend": text.spend,
    "share": text.share,
    "decisions": describe_orchestration,
}


class Preview(NamedTuple):
    """Of an artifact."""

    name: str
    picture: str = ""  # A data URL. In an <img>, an SVG can run no script and load nothing.
    text: str = ""


def dashboard(run: StoredRun, operators: Sequence[str], version: str, everything: bool) -> str:
    overview = _overview(run, everything)
    return _page(overview, live=True, version=version, panels={}, operators=operators)


def report(run: StoredRun, everything: bool) -> str:
    """It holds every attempt that its page links to."""
    state, page = run.state, partial(_page, _overview(run, everything), live=False, version="")
    linked = {int(each) for each in _LINK.findall(page(panels={}))}
    told = {each for step in story.path(state) for each in (step.number, *step.assignment.parents)}
    held = sorted({SEED, *linked, *told, *(state.attempts if everything else ())})
    panels = {f"attempt-{number}": detail(run, number, held) for number in held}
    panels["story"] = story_of_the_best(run)
    return page(panels={name: Markup(html) for name, html in panels.items()})


def detail(run: StoredRun, number: int, held: Sequence[int] | None = None) -> str:
    """One attempt, or another session. It links only to those that are `held`, if any are given."""
    view, work = views.attempt_in_full(run, number), run.state.work(number)
    others = [each for each in held or run.state.attempts if each >= 0] if number >= 0 else []
    return render(
        "attempt.html",
        run=run.name,
        attempt=view,
        metrics=dict.fromkeys(name for each in view["splits"].values() for name in each),
        other_diffs=OTHER_DIFFS,
        steps=_shortened(conversation(view["transcript"])),
        previews=_previews(run, work),
        answer=work.answer and data_url("application/json", run.blob(work.answer)),
        held=held,
        previous=max((each for each in others if each < number), default=None),
        next=min((each for each in others if each > number), default=None),
    )


def story_of_the_best(run: StoredRun) -> str:
    state = run.state
    steps: list[View] = [
        step
        | {
            "said": views.said_of(state, state.attempts[step["attempt"]]),
            "diff": views.diff(run, step["parents"][0], step["attempt"]),
        }
        for step in story.steps(state)
    ]
    return render(
        "story.html",
        steps=steps,
        reasons=story.reasons(state),
        whole=views.diff(run, SEED, steps[-1]["attempt"]) if steps else "",
        notebook=views.notebook(run, state.best or state.seed),
        seed_score=state.seed.reported_score,
        on=text.on_split(state.manifest),
    )


def _shortened(steps: list[Step]) -> list[Step]:
    if (cut := len(steps) - _MOST_STEPS) > 0:
        gap = Step("output", f"[... {text.count(cut, 'step')} cut ...]")
        steps = [*steps[: _MOST_STEPS // 2], gap, *steps[-_MOST_STEPS // 2 :]]
    most = max(_STEP_CHARACTERS, _MAX_CHARACTERS // max(1, len(steps)))
    return [each._replace(text=shorten(each.text, most)) for each in steps]


def _overview(run: StoredRun, everything: bool) -> dict[str, Any]:
    state, status = run.state, views.status(run)
    best, is_running = state.best or state.seed, status["state"] == "running"
    pictures = [each for each in _previews(run, best) if each.picture]
    return {
        "status": status,
        "events": run.journal.count,
        "on": status["on"],
        "caveats": summary.caveats(status),
        "agent_table": summary.agent_table(status),
        "notices": [*_how_to_go_on(status), *status["notices"]],
        "problem": Path(status["problem"]).name,
        "agents": [_agent_label(state, each) for each in status["agents"]],
        "budget": state.manifest.budget,
        "source": state.manifest.objective.source,
        "verdicts": _verdict_counts(state),
        "charts": _charts(state, run.journal.count),
        "winner": views.attempt_row(state, best, is_running) if best.rank else None,
        "picture": pictures[0] if pictures else None,
        "said": [_said(state, each) for each in state.steering if each.action in ("say", "spawn")],
        "stopping": state.stopping,
        "tree": _lineage_tree(state, everything, is_running),
        "lists": _attempt_lists(state, everything, is_running),
        "grid": grid_table(state),
        "front": front_charts(state),
    }


@lru_cache(maxsize=1)
def _charts(state: State, events: int) -> list[Chart]:
    """They are most of a page's cost, and the page is drawn again each second."""
    return climbs(state)


def _said(state: State, request: Steered) -> View:
    number, spawn = request.request, request.spawn
    return {
        "number": number,
        "text": spawn.idea if spawn else request.text,
        "is_withdrawn": not spawn and number not in state.said,
        "spawned": spawn and state.spawned.get(number, "waits to be planned"),
    }


def _how_to_go_on(status: View) -> list[str]:
    if not summary.is_unfinished(status):
        return []
    what = text.one_line(summary.headline(status), 600).replace("`", "'").rstrip(".")
    return [f"{what}. To go on with it: `harness resume {status['run']}`"]


def _verdict_counts(state: State) -> list[tuple[str, int]]:
    verdicts = (each.verdict for each in state.attempts.values() if each.number)
    return Counter(str(each.kind) for each in verdicts if each).most_common()


def _attempt_lists(state: State, everything: bool, is_running: bool) -> dict[str, View]:
    latest = list(reversed(state.attempts.values()))
    winner = state.best  # A playoff may have chosen another than the first in rank.
    orders = {
        "Best": [*filter(None, [winner]), *(each for each in state.ranked() if each is not winner)],
        "Latest": latest,
        "Unscored": [each for each in latest if each.verdict and each.score is None],
    }
    shown = slice(None if everything else _ROWS)
    return {
        name: {
            "rows": [views.attempt_row(state, each, is_running) for each in attempts[shown]],
            "total": len(attempts),
        }
        for name, attempts in orders.items()
    }


def _lineage_tree(state: State, everything: bool, is_running: bool) -> View:
    def homes(attempts: Iterable[Attempt]) -> Iterator[str]:
        return (each.assignment.lineage for each in attempts if each.number)

    most, path = len(state.lineages) if everything else _ROWS, story.path(state)
    wanted = chain(
        homes(path[-1:]),
        islice(state.alive, most // 2),
        islice(dict.fromkeys(homes(reversed(path))), most // 2),
        homes(islice(state.ranked(), most // 4)),
        reversed(state.lineages),
    )
    names, on_path = set(islice(dict.fromkeys(wanted), most)), {each.number for each in path}
    rows: list[View] = [
        views.lineage(state, each)
        | {"dots": _dots(state, each, on_path, is_running), "is_alive": name in state.alive}
        for name, each in state.lineages.items()
        if name in names
    ]
    # Evenly spaced, or the dots of a long run's last lineages would crowd into a corner.
    numbers = {dot["attempt"] for row in rows for dot in row["dots"]}
    order = sorted(numbers | {row["forked_from"] for row in rows})
    places = {number: 100 * place / max(1, len(order) - 1) for place, number in enumerate(order)}
    is_long = len(rows) > _TREE_ROWS
    first = [("", row) for row in rows if is_long and row["is_alive"]]
    tree = as_tree([row for row in rows if not (is_long and row["is_alive"])])
    return {"rows": [*first, *tree], "places": places, "total": len(state.lineages)}


def _dots(state: State, lineage: Lineage, on_path: set[int], is_running: bool) -> list[View]:
    attempts = lineage.attempts
    steps = [each for each in attempts if each.number in on_path]
    wanted = (lineage.best, attempts[-1], *steps, *attempts[:: len(attempts) // _DOTS + 1])
    chosen = islice({each.number: each for each in wanted if each}.items(), _DOTS)
    return [
        {
            "attempt": number,
            "verdict": each.verdict and each.verdict.kind,
            "state": sessions.standing(state, each, is_running),
            "score": each.reported_score,
            "gained": views.beat_parent(state, each),
            "on_path": number in on_path,
        }
        for number, each in sorted(chosen)
    ]


def _previews(run: StoredRun, attempt: Attempt) -> list[Preview]:
    return [_preview(name, content) for name, content in views.artifacts(run, attempt).items()]


def _preview(name: str, content: bytes) -> Preview:
    suffix = PurePath(name).suffix.lower()
    if suffix in _PICTURES and len(content) <= _MAX_PICTURE_BYTES:
        return Preview(name, data_url(_PICTURES[suffix], content))
    if suffix in _TEXTS:
        return Preview(
            name, text=shorten(content.decode(errors="replace"), _MAX_PREVIEW_CHARACTERS)
        )
    return Preview(name)


def _agent_label(state: State, agent: str) -> str:
    return (
        text.one_line(agent, 40) + " (no language model)" * resolve(agent, state.manifest).is_free
    )


def _page(overview: dict[str, Any], **values: Any) -> str:
    script = (files(__package__) / "web/page.js").read_text(encoding="utf-8")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    # Should any markup slip through, it can neither run nor load anything.
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    ) + "; connect-src 'self'" * values["live"]
    return render("page.html", policy=policy, script=Markup(script), **overview, **values)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"
