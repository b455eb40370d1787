"""A comparison as tables and figures: for the terminal, a page, Markdown, CSV, LaTeX and print."""

import re
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from math import ceil, floor, log10
from pathlib import Path
from string import ascii_uppercase
from threading import Lock
from typing import Any, NamedTuple

from harness.ui import text
from harness.ui.comparison import RESULT, load
from harness.ui.views import View

_BASES = {"attempts": "at equal attempts", "usd": "at equal dollars", "end": "as the runs ended"}
_UNITS = {"attempts": "attempts", "usd": "dollars"}
_LONGEST_LABEL = 20  # A longer one would push a column off the page.
_ARMS_ACROSS, _ROWS_DOWN = 3, 36  # What a page holds.
_COLUMN_INCHES = 3.25
_LATEX = {
    **{each: f"\\{each}" for each in "#$%&_{}"},
    **{each: f"{{{each}}}" for each in "[]*"},  # At a row's start, `\\` would take these.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "`": r"\`{}",
    "-": "-{}",
    "±": r"$\pm$",
    "−": "$-$",
    "†": r"$^\dagger$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "…": r"\dots{}",
    "ß": r"\ss{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc"))
# Each arm differs in all three, so that grey print and colour-blind readers lose nothing.
_COLOURS = ("#000000", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
_DASHES, _MARKERS = ("-", "--", "-.", ":"), "os^DvPX<>"
_STYLE = {
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
}
_DRAWING = Lock()  # Matplotlib's style is global, and the server draws in several threads.


class Cell(NamedTuple):
    text: str
    is_best: bool = False


class Table(NamedTuple):
    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    ranks: list[Cell]  # The last row, if there are several problems.
    labels: int  # How many columns come before the first arm's.

    @property
    def body(self) -> list[list[Cell]]:
        return [*self.rows, *filter(None, [self.ranks])]


def write(result: View, folder: Path) -> View:
    """Gives the files' paths."""
    found = tables(result)
    cells = [
        {"at": basis, "problem": problem["problem"], "arm": cell["arm"]}
        | {key: problem[key] for key in ("metric", "direction", "split")}
        | {"budget": at["budget"], "mean": cell["mean"], **_ends(cell), "rank": cell["rank"]}
        | {"runs": len(cell["scores"]), "failed": cell["failed"]}
        for problem in result["problems"]
        for basis, at in problem["at"].items()
        for cell in at["arms"]
    ]
    ranks = [
        {"at": basis, "arm": each["arm"], "mean_rank": each["rank"], **_ends(each)}
        for basis, own in result["ranks"].items()
        for each in own
    ]
    sheets = {"runs.csv": result["runs"], "table.csv": cells, "ranks.csv": ranks}
    paths = [_write_csv(folder / name, rows) for name, rows in sheets.items() if rows]
    for name, form in {"table.md": _markdown, "table.tex": _latex}.items():
        (folder / name).write_text("\n".join(map(form, found)), encoding="utf-8")
        paths.append(folder / name)
    figures = _write_figures(result, folder)
    plots = {each.stem: str(each) for each in figures if each.suffix == ".svg"}
    return {"folder": str(folder), "files": [str(each) for each in paths + figures], "plots": plots}


def _ends(cell: View) -> View:
    return dict(zip(("low", "high"), cell["interval"] or (None, None)))


def _write_csv(path: Path, rows: Sequence[View]) -> Path:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        text.write_csv([rows[0], *(each.values() for each in rows)], stream)
    return path


def _labels(result: View) -> dict[str, str]:
    """Of the arms: their own, or letters if one is too long."""
    arms = [each["arm"] for each in result["problems"][0]["at"]["end"]["arms"]]
    short = [text.one_line(each, _LONGEST_LABEL) for each in arms]
    return dict(zip(arms, arms if short == arms else ascii_uppercase))


def _name(problem: View) -> str:
    arrow = "↑" if problem["direction"] == "maximize" else "↓"
    return f"{text.one_line(problem['problem'].replace(' params.', ' '), 100)} {arrow}"


def tables(result: View) -> list[Table]:
    """One for each basis. If all runs ended on an equal budget, that table stands for both."""
    found: list[Table] = []
    for basis, words in _BASES.items():
        if problems := [each for each in result["problems"] if basis in each["at"]]:
            standings = [(each["problem"], each["at"][basis]["arms"]) for each in problems]
            earlier = [
                (each["problem"], each["at"].get("attempts", {}).get("arms")) for each in problems
            ]
            if basis != "end" or standings != earlier:
                found.append(_table(result, problems, basis, f"Scores {words}"))
    return found


def _table(result: View, problems: Sequence[View], basis: str, title: str) -> Table:
    labels, rows = _labels(result), []
    for problem in problems:
        at, name = problem["at"][basis], _name(problem)
        budget = text.cost(at["budget"]) if basis == "usd" else str(at["budget"])
        row = [Cell(name), Cell(problem["split"]), *[Cell(budget)] * (basis in _UNITS)]
        rows.append(row + _scores(at))
    header = ["problem", "split", *filter(None, [_UNITS.get(basis)])]
    seeds = len(problems[0]["at"][basis]["arms"][0]["scores"])
    caption = [
        f"Mean of {text.count(seeds, 'seed')} ± Student's 95% interval; the arrow points to better."
    ]
    if len(labels) > 1:
        caption.append("† is within the noise of the best (paired by seed, Bonferroni).")
    ranks = []
    if own := result["ranks"].get(basis):
        best = min(each["rank"] for each in own)
        ranks = [Cell("mean rank"), *[Cell("")] * (len(header) - 1)]
        for each in own:
            words = "{:.2f} ({:.1f} to {:.1f})".format(each["rank"], *each["interval"])
            ranks.append(_marked(words, each["rank"] == best, each["within_noise"]))
        caption.append("Mean ranks differ at the 5% level if their intervals are apart (Dunn).")
    caption += [
        f"{short}: {text.one_line(arm, 300)}." for arm, short in labels.items() if short != arm
    ]
    return Table(title, " ".join(caption), [*header, *labels.values()], rows, ranks, len(header))


def _scores(at: View) -> list[Cell]:
    """With as many decimals as the narrowest interval deserves, and as tell the means apart."""
    halves = {
        each["arm"]: each["interval"][1] - each["mean"] for each in at["arms"] if each["interval"]
    }
    means = sorted({each["mean"] for each in at["arms"] if each["mean"] is not None})
    size, form = max(map(abs, means), default=0), ".7g"
    if any(halves.values()) and 1e-4 <= size < 1e7:
        steps = [
            min(filter(None, halves.values())) / 10,
            *(b - a for a, b in zip(means, means[1:])),
        ]
        form = f".{max(0, -floor(log10(max(min(steps), steps[0] / 10, size * 1e-7))))}f"
    near = {each["arm"] for each in at["differences"] if each["within_noise"]}
    best, cells = min(each["rank"] for each in at["arms"]), []
    for cell in at["arms"]:
        if cell["mean"] is None:
            cells.append(Cell("failed"))
            continue
        words = re.sub("^-", "−", format(cell["mean"], form))
        if cell["arm"] in halves:
            words += f" ± {halves[cell['arm']]:{'.2g' if form == '.7g' else form}}"
        words += f" ({cell['failed']} failed)" * bool(cell["failed"])
        is_near = cell["arm"] in near and not cell["failed"]
        cells.append(_marked(words, cell["rank"] == best and len(at["arms"]) > 1, is_near))
    return cells


def _marked(words: str, is_best: bool, is_near: bool) -> Cell:
    return Cell(words + "†" * (is_near and not is_best), is_best)


def verdicts(result: View) -> list[str]:
    """In words: across problems by the ranks, or else on the one problem."""
    lines, first = [], result["problems"][0]["at"]
    basis = "attempts" if "attempts" in first else "end"
    if ranks := result["ranks"].get(basis):
        leader, *rest = sorted(ranks, key=lambda each: each["rank"])
        gaps = [
            each | {"leader": leader["arm"], "behind": each["rank"] - leader["rank"]}
            for each in rest
        ]
    else:
        gaps = first[basis]["differences"]
    for each in gaps:
        if not each["interval"]:
            continue
        span = "in mean rank" if ranks else "({:.6g} to {:.6g})".format(*each["interval"])
        leader, arm, gap = each["leader"], each["arm"], f"{each['behind']:.4g} {span}"
        lines.append(
            f"the difference between {leader} and {arm} is within the noise: {gap}."
            if each["within_noise"]
            else f"{leader} beats {arm} beyond the noise, by {gap}."
        )
    return [f"{_BASES[basis].capitalize()}, {line}" for line in lines]


def as_text(result: View) -> str:
    parts = []
    for table in tables(result):
        rows = ([cell.text + "*" * cell.is_best for cell in row] for row in table.body)
        caption = textwrap.fill(f"* is the best. {table.caption}", 100)
        parts.append(f"{table.title}\n{text.table(table.header, rows)}\n{caption}")
    bills = [each["usd"] for each in result["runs"]]
    cost = text.cost(sum(filter(None, bills)), bills.count(None))
    attempts = text.count(sum(each["attempts"] for each in result["runs"]), "attempt")
    names = ", ".join(Path(each).name for each in result["files"])
    closing = [f"{len(bills)} runs, {attempts}, {cost}.", f"In {result['folder']}: {names}"]
    closing.append(f"To see it in the browser: harness ui {result['name']}")
    return "\n\n".join([*parts, "\n".join([*verdicts(result), *closing])])


def _markdown(table: Table) -> str:
    def escaped(words: str) -> str:
        special = r"[\\`*\[\]<>|&$~]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])"
        return re.sub(special, r"\\\g<0>", text.one_line(words, 10_000))

    rows = [[escaped(each) for each in table.header], ["---"] * len(table.header)]
    for row in table.body:
        rows.append([f"**{escaped(c.text)}**" if c.is_best else escaped(c.text) for c in row])
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"## {table.title}\n\n{lines}\nBold is the best. {escaped(table.caption)}\n"


def _latex(table: Table) -> str:
    """It needs no package. What one page cannot hold goes on in further tables."""

    def line(row: Sequence[Cell], start: int) -> str:
        shown = [*row[: table.labels], *row[start : start + _ARMS_ACROSS]]
        cells = (rf"\textbf{{{_tex(c.text)}}}" if c.is_best else _tex(c.text) for c in shown)
        return " & ".join(cells) + r" \\"

    lines, header = list[str](), [Cell(each) for each in table.header]
    caption = _tex(f"{table.title}. Bold is the best. {table.caption}")
    for start in range(table.labels, len(header), _ARMS_ACROSS):
        for top in range(0, len(table.rows), _ROWS_DOWN):
            rows = [line(each, start) for each in table.rows[top : top + _ROWS_DOWN]]
            if table.ranks and top + _ROWS_DOWN >= len(table.rows):
                rows += [r"\hline", line(table.ranks, start)]
            columns = "ll" + "r" * (table.labels - 2 + len(header[start : start + _ARMS_ACROSS]))
            lines += [
                r"\begin{table*}",
                rf"\caption{{{_tex(table.title) + ', continued.' if lines else caption}}}",
                r"\smallskip\centering\footnotesize",
                r"\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.2}",
                rf"\makebox[\linewidth]{{\begin{{tabular}}{{{columns}}}",
                *[r"\hline", line(header, start), r"\hline", *rows, r"\hline"],
                r"\end{tabular}}",
                r"\end{table*}",
            ]
    return "\n".join(lines) + "\n"


def _tex(words: str) -> str:
    """In ASCII. A character that plain LaTeX cannot set is given by its code point."""

    def escaped(character: str) -> str:
        if character.isascii() or character in _LATEX:
            return _LATEX.get(character, character)
        letter, *marks = list(unicodedata.normalize("NFD", character))
        if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
            return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
        return f"<U+{ord(character):04X}>".translate(str.maketrans(_LATEX))

    return "".join(map(escaped, unicodedata.normalize("NFC", text.one_line(words, 10_000))))


def _write_figures(result: View, folder: Path) -> list[Path]:
    paths = []
    with _figures(result) as figures:
        for name, figure in figures.items():
            for path in (folder / f"{name}.pdf", folder / f"{name}.svg"):
                figure.savefig(path)
                paths.append(path)
    return paths


@contextmanager
def _figures(result: View) -> Iterator[dict[str, Any]]:
    """They must be saved inside the block, since part of the style applies only then."""
    from matplotlib import style  # Late: it takes longer to import than most commands to run.

    with _DRAWING, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The font lacks some scripts.
        figures = {unit: _curves(result, unit) for unit in _UNITS} | {"ranks": _ranks(result)}
        yield {name: figure for name, figure in figures.items() if figure}


def _look(index: int) -> dict[str, Any]:
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def _curves(result: View, unit: str) -> Any:
    """A panel for each problem. Up to six fit in one column of a paper, and more span two."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    key, labels = f"by_{unit}", _labels(result)
    if not (problems := [p for p in result["problems"] if any(each[key] for each in p["arms"])]):
        return None
    across = min(len(problems), 2 if len(problems) <= 6 else 4)
    down, columns = ceil(len(problems) / across), 2 if across == 4 else 1
    in_a_line = columns * (3 if max(map(len, labels.values())) <= 12 else 2)
    height = down * (1.9 if across == 1 else 1.4) + 0.15 * (1 + ceil(len(labels) / in_a_line))
    figure, lines = Figure((_COLUMN_INCHES * columns, height), layout="constrained"), {}
    for place, problem in enumerate(problems, 1):
        axes = figure.add_subplot(down, across, place)
        curves = {each["arm"]: each[key] for each in problem["arms"]}
        for index, (arm, label) in enumerate(labels.items()):
            if curves[arm]:
                xs, means, lows, highs = zip(*curves[arm])
                look, every = _look(index), max(1, len(xs) // 5)
                axes.fill_between(
                    xs, lows, highs, step="post", color=look["color"], alpha=0.1, lw=0
                )
                # The marks are staggered, for curves that coincide.
                marks = index * every // len(labels), every
                dashes = _DASHES[index % len(_DASHES)]
                (lines[label],) = axes.plot(
                    xs, means, ds="steps-post", ls=dashes, markevery=marks, mfc="none", **look
                )
        title = _name(problem).replace("_", " ").replace(" ↑", "\xa0↑").replace(" ↓", "\xa0↓")
        # From the right, since a title that is centred on the last panel would leave the page.
        axes.set_title(textwrap.fill(title, 48 if across == 1 else 24), loc="right")
        axes.set_ylabel(f"{text.one_line(problem['metric'], 14)} ({problem['ranking_split']})")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=unit == "attempts"))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        if place > len(problems) - across:
            axes.set_xlabel(_UNITS[unit])
    figure.legend(
        list(lines.values()),
        list(lines),
        loc="outside lower center",
        ncols=in_a_line,
        handlelength=2.6,
        columnspacing=1,
    )
    return figure


def _ranks(result: View) -> Any:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    if not (bases := [each for each in _UNITS if each in result["ranks"]]):
        return None
    labels = _labels(result)
    size = (_COLUMN_INCHES, len(bases) * (0.5 + 0.2 * len(labels)))
    figure = Figure(size, layout="constrained")
    for place, basis in enumerate(bases, 1):
        axes = figure.add_subplot(len(bases), 1, place)
        for index, each in enumerate(result["ranks"][basis]):
            rank, (low, high) = each["rank"], each["interval"]
            axes.errorbar(
                rank, index, xerr=[[rank - low], [high - rank]], capsize=2, **_look(index)
            )
        axes.set_yticks(range(len(labels)), list(labels.values()))
        axes.set(xlim=(0.9, len(labels) + 0.1), ylim=(len(labels) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel(f"mean rank {_BASES[basis]} (1 is best)")
    return figure


def page(folder: Path, live: bool) -> str:
    """For `ui` and `report`. It has no script."""
    return _page(folder, live, (folder / RESULT).stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _page(folder: Path, live: bool, changed_at: int) -> str:
    """An open page reloads itself, and drawing it would take a core from the runs."""
    from harness.ui.page import data_url, render  # Late: `compare` itself does without Jinja.

    result, pictures = load(folder), []
    assert result
    if result["problems"]:
        with _figures(result) as figures:
            for name, figure in figures.items():
                title = f"Best score against {_UNITS[name]}" if name in _UNITS else "Mean ranks"
                is_wide = figure.get_figwidth() > _COLUMN_INCHES
                figure.set_size_inches(figure.get_size_inches() * 1.25)  # A screen has more room.
                figure.savefig(svg := BytesIO(), format="svg")
                pictures.append((title, data_url("image/svg+xml", svg.getvalue()), is_wide))
    return render(
        "comparison.html",
        result=result,
        tables=tables(result),
        verdicts=verdicts(result) if result["problems"] else [],
        pictures=pictures,
        reloads=live and not result["is_complete"],
    )
