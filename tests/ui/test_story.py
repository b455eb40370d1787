"""What happened in a run, and why its winner won. The agents are scripts."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from harness.ui import text
from tests.conftest import Harness, Toy
from tests.ui.conftest import open_attempt

AUTHOR = """
    if attempt == 1:
        answer("{'train': 40, 'validation': 50}  # A comment that makes it long.")
        report(summary="## Summary\\n\\nHalve the waste.\\nIt was easy.")
    elif attempt == 2:
        answer("{'train': 30}")
    elif attempt == 3:
        open("rules.txt", "w").write("No rules.\\n")
    elif attempt == 4:
        answer("{'train': 90, 'validation': 90}")
        sys.exit("out of ideas")
    elif attempt == 5:
        answer("{'train': 40, 'validation': 50}")
        open("solution.py", "a").write("N = 1\\n")
        open(os.environ["HARNESS_NOTEBOOK"] + "/notes.md", "w").write("Comments cost bytes.")
        report(summary="Drop the comment.")
    elif attempt == 6:
        answer("{'train': 20, 'validation': 20}")
"""
ORCHESTRATOR = """
    for index, parent in enumerate([0] * 4 if context["generation"] == 1 else [1, 0]):
        print(f"harness spawn --from {parent} --operator improve 'Idea {index}.'")
    print("Begin broadly." if context["generation"] == 1 else "Tidy the leader.")
"""


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """A minimized problem. Attempt 1 gains, 5 ties with it, 6 is revoked, and the rest go wrong."""
    folder = tmp_path_factory.mktemp("troubled")
    harness, toy = Harness(folder), Toy(folder / "toy")
    toy.evaluate('return candidate.call("main.py:cost", task.split)')
    toy.write(
        "seed/main.py", "from solution import solve\ndef cost(split): return solve()[split]\n"
    )
    toy.write("seed/solution.py", "def solve(): return {'train': 100, 'validation': 100}\n")
    toy.write("seed/rules.txt", "Play fair.\n")
    reviewer = toy.agent("report(summary='It is honest work.')", "reviewer")
    manifest = {
        "objective": {"direction": "minimize", "benchmark": 10},
        "evaluator": {"splits": ["train", "validation"]},
        "workspace": {"editable": ["solution.py"]},
        "search": {"reviewer": reviewer},
        "budget": {"generations": 2, "usd": None},
    }
    toy.write("problem.yaml", json.dumps(manifest))
    options = ("--name", "run", "--orchestrator", toy.agent(ORCHESTRATOR, "orchestrator"))
    harness.json("start", toy, "--agent", toy.agent(AUTHOR), *options)
    harness.json("revoke", "run", 6, "--reason", "It guesses the hidden cases.")
    return harness


@pytest.fixture
def report(troubled, page):
    page.goto("file://" + troubled.json("report")["path"])
    return page


def test_the_story_leads_from_the_seed_to_the_winner(troubled, report, git):
    page, panel = report, report.get_by_role("dialog")
    marked = page.locator("#lineages a.path")
    assert [each.get_attribute("href") for each in marked.all()] == ["#attempt-1", "#attempt-5"]

    page.get_by_role("link", name="How it came to be").click()

    expect(panel.locator(".reasons li")).to_have_text(
        [
            "Attempt 1 made the gain: Halve the waste.",
            "Attempt 5 ties with attempt 1, and comes first because its program is the smallest.",
            "Attempt 1 was the first to reach this score.",
            "Attempt 6 scored 20 on validation, but it is revoked: It guesses the hidden cases.",
        ]
    )
    step = panel.locator("#step-1")
    expect(step).to_contain_text(
        re.compile(r"50 on validation\s+-50.*broadly.*Idea 0.*Halve.*honest work", re.S)
    )
    expect(panel.locator("#step-5")).to_contain_text("no gain")
    step.get_by_text("Diff", exact=True).click()
    expect(step.locator(".diff .good")).to_contain_text("A comment")
    panel.get_by_role("radio", name="Whole diff").check()
    expect(panel.locator(".pane:visible")).to_contain_text(re.compile(r"100\}.*\+N = 1", re.S))
    panel.get_by_role("radio", name="Notebook").check()
    expect(panel.locator(".pane:visible")).to_contain_text("Comments cost bytes.")
    page.keyboard.press("Escape")
    decided = page.locator("#orchestrations .decided").first
    expect(decided).to_contain_text(re.compile("Tidy the leader.*improve from 1: Idea 0", re.S))
    decided.get_by_role("link").click()
    expect(panel).to_contain_text("Orchestrator of generation 2")
    shown = troubled("show").stdout
    assert "attempt 1, improve: 50 (-50)  Halve the waste." in shown
    assert "=== the orchestrator ===\nTidy the leader." in shown
    expect(page.locator("#Best-1 .words")).to_have_text("Halve the waste. It was easy.")
    status = troubled.json("status")
    shutil.rmtree(status["repo"])
    assert troubled("diff").returncode == 0  # It makes the repository again from the journal.
    assert git(status["repo"], "rev-parse", "best").strip() == status["best"]["commit"]
    subjects = git(status["repo"], "log", "--format=%s", "best").splitlines()
    assert subjects[1] == "Attempt 1, improve: Halve the waste (scored 50.0)"


def test_the_page_says_what_happened_at_any_width(troubled, report):
    page, panel = report, report.get_by_role("dialog")
    expect(page.locator("#figures")).to_contain_text("the best is 400% above it")
    expect(page.locator("#winner dl")).to_contain_text(re.compile(r"score on train\s*40"))
    expect(page.locator("#lineage-06-improve")).to_contain_text(re.compile(r"revoked\s+It guesses"))
    expect(page.locator("#agents")).to_contain_text(
        re.compile(r"\(orchestrator\).*\(reviewer\)", re.S)
    )
    assert "50 on validation (400% above the benchmark, 10)" in troubled("status").stdout

    page.get_by_role("radio", name="Latest").check()
    for width in (390, 800):
        page.set_viewport_size({"width": width, "height": 800})
        cut_off = (
            page.locator("#splits, #lineages, #attempts")
            .locator("th:visible, td:visible")
            .evaluate_all(
                """cells => cells.filter((each) => each.scrollWidth > each.clientWidth + 1
                || each.getBoundingClientRect().right > innerWidth).map((each) => each.outerHTML)"""
            )
        )
        assert cut_off == [] and page.evaluate("document.documentElement.scrollWidth") == width

    for number, words in {
        2: "crashed on the validation split: KeyError",
        4: "Its session failed, and what it left was kept: exit code 1: out of ideas",
        3: "Its change was refused",
    }.items():
        expect(open_attempt(page, number)).to_contain_text(words)
    panel.get_by_role("radio", name="Diff").check()
    expect(panel.locator(".pane:visible")).to_contain_text(re.compile(r"refused.*\+No rules", re.S))


@pytest.mark.parametrize(
    ("score", "direction", "words"),
    [(72, "minimize", "620% above"), (9.5, "minimize", "5% below"), (8, "maximize", "80.0000% of")],
)
def test_a_share_of_the_benchmark_never_reads_as_a_success(score, direction, words):
    assert text.share(score, 10, direction) == words


def test_markdown_is_dropped_from_a_line_and_code_is_not():
    words = "## Summary\n\n**Faster:** x**2 + y**2, (a)**2 and f(**kw, **more)."
    assert text.plain(words) == "Faster: x**2 + y**2, (a)**2 and f(**kw, **more)."
