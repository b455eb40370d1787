"""Attempts and lineages as lists: painted for the terminal, or as CSV."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TextIO

from harness.model import shorten
from harness.ui import sessions, text
from harness.ui.text import paint, paint_diff, tone
from harness.ui.transcript import as_lines, conversation
from harness.ui.views import View

_NOTEBOOK_CHARACTERS = 20_000  # Of each file.
OTHER_DIFFS = {
    "left": "from this program to all that the session left",
    "earlier": "from this program to the best that the session measured",
}
_DIFFS = {"diff": "diff"} | OTHER_DIFFS

_COLUMNS = (
    *("attempt", "generation", "lineage", "operator", "parents", "agent", "commit", "verdict"),
    *("score", "usd", "tokens", "reason", "summary", "skills"),
)
_MAX_DEPTH = 8  # Forks of forks would otherwise run off the screen.


def attempts(views: list[View], metrics: list[str], title: str) -> Iterator[str]:
    keys = ("attempt", "generation", "lineage", "operator", "state")

    def cells(view: View) -> list[object]:
        figures = (view["score"], *map(view["metrics"].get, metrics))
        return [*(view[key] for key in keys), *map(text.number, figures)]

    header, *padded = text.columns([(*keys[:-1], "verdict", title, *metrics), *map(cells, views)])
    yield "  ".join([*header, "reason or summary"])
    verdict = keys.index("state")
    for each, row in zip(views, padded):
        row[verdict] = paint(row[verdict], tone(each["state"]))
        yield "  ".join([*row, text.one_line(each["words"], 80)]).rstrip()


def lineages(
    views: list[View], seed_score: float | None, best: int | None, on: str
) -> Iterator[str]:
    branches = list(as_tree(views))
    rows = (
        (
            each["forked_from"] or "",
            len(each["attempts"]),
            text.number(each["best_score"]),
            each["state"],
        )
        for _, each in branches
    )
    names = [
        "lineage",
        "seed",
        *(joins + text.one_line(each["lineage"]) for joins, each in branches),
    ]
    width = max(map(len, names))
    header, seed, *padded = text.columns(
        [("from", "attempts", f"best{on}", "state"), ("", "", text.number(seed_score), ""), *rows]
    )
    yield "  ".join([names[0].ljust(width), *header, "reason"])
    yield "  ".join([names[1].ljust(width), *seed]).rstrip()
    for name, (_, each), (*start, state) in zip(names[2:], branches, padded):
        leads = best is not None and each["best_attempt"] == best
        words = [f"holds the best, attempt {best}" * leads, text.one_line(each["reason"], 200)]
        cells = [name.ljust(width), *start, paint(state, tone(each["state"]))]
        yield "  ".join([*cells, "; ".join(filter(None, words))]).rstrip()


def as_tree(lineages: Sequence[View]) -> Iterator[tuple[str, View]]:
    """Depth first, each with the lines that join it to the one that it was forked from."""
    names = {each["lineage"] for each in lineages}
    children = defaultdict(list)
    for each in lineages:
        children[each["parent"] if each["parent"] in names else None].append(each)

    def below(parent: str | None, indent: str) -> list[tuple[str, bool, View]]:
        return [(indent, not place, each) for place, each in enumerate(children[parent][::-1])]

    stack = below(None, "")
    while stack:
        indent, is_last, lineage = stack.pop()
        yield indent + ("└─ " if is_last else "├─ "), lineage
        deeper = indent + ("   " if is_last else "│  ")
        stack += below(lineage["lineage"], deeper[: 3 * _MAX_DEPTH])


def attempt(view: View) -> Iterator[str]:
    outcome = view["state"]
    outcome += f" {view['score']!r}{view['on']}" if view["score"] is not None else ""
    yield f"{view['name'].capitalize()}: {paint(outcome, tone(view['state']))}"
    facts = {key: view[key] for key in ("lineage", "generation", "operator", "agent", "commit")}
    facts |= {key: ", ".join(map(str, view[key])) for key in ("parents", "skills", "artifacts")}
    facts["spend"] = text.spend(view["usd"], view["tokens"]) if view["attempt"] else None
    if view["state"] == "running" and view["session"]:
        facts |= {"spend": None, "so far": sessions.so_far(view["session"])}
    facts["continues"] = view["continues"] and f"the conversation of attempt {view['continues']}"
    for split, metrics in view["splits"].items():
        facts[split] = ", ".join(f"{name} {text.number(each)}" for name, each in metrics.items())
    for key, value in facts.items():
        if value not in (None, ""):
            yield f"  {key:<10}  {text.one_line(str(value), 2000)}"
    said = {label.lower() or "summary": words for label, words in view["said"]}
    sections = (
        view
        | said
        | {
            "reason": "\n".join(filter(None, [view["full_reason"], *view["mishaps"]])),
            "notes": "\n".join(view["notes"]),
            "story": "\n".join([*map(_step, view["story"]), *view["why"]]),
            "notebook": "\n".join(
                f"--- {path}\n{shorten(content, _NOTEBOOK_CHARACTERS)}"
                for path, content in view["notebook"].items()
            ),
            "transcript": "\n".join(as_lines(conversation(view["transcript"]))),
        }
    )
    findings = ("reason", *said, "story", "notes")
    for key in (*findings, *_DIFFS, "notebook", "prompt", "transcript"):
        if body := sections[key]:
            yield f"\n{paint(f'=== {_DIFFS.get(key, key)} ===', 'info')}"
            yield from paint_diff(body) if key in _DIFFS else [paint(body.rstrip())]


def _step(step: View) -> str:
    outcome = step["verdict"] if step["score"] is None else text.number(step["score"])
    change = f" ({step['change']:+.4g})" if step["change"] else ""
    return f"attempt {step['attempt']}, {step['operator']}: {outcome}{change}  {step['idea']}"


def write_csv(attempts: Sequence[View], stream: TextIO) -> None:
    metrics = list(dict.fromkeys(name for each in attempts for name in each["metrics"]))
    header = [*_COLUMNS, *(f"metric:{name}" for name in metrics)]
    rows = (
        [*(each[key] for key in _COLUMNS), *map(each["metrics"].get, metrics)] for each in attempts
    )
    text.write_csv([header, *rows], stream)
