import re
import shlex
import shutil
import subprocess
from pathlib import Path
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from harness.scaffold.project import editable_files, patterns

GUIDE = (Path(__file__).parents[2] / "docs/your-problem.md").read_text()
TOUR, SPEED_UP, HEURISTIC, EXAMPLE = (
    [shlex.split(line) for line in block.replace("\\\n", "").splitlines()]
    for block in re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)
)
FAST = "def repeats(items): return len(items) - len(set(items))\n"
PROJECT = {
    "shop/__init__.py": "",
    "shop/stock.py": """
        import time
        def repeats(items):
            time.sleep(0.4 * (len(items) > 1000))
            return sum(item in items[:at] for at, item in enumerate(items))
        def tidy(items):
            items.sort()
    """,
    "shop/route.py": """
        def plan(stops): return list(range(len(stops)))
        def length(order, stops):
            assert sorted(order) == list(range(len(stops))), "visit each stop once"
            return sum(abs(stops[a] - stops[b]) for a, b in zip(order, order[1:]))
    """,
    "test_stock.py": """
        import unittest
        from shop.stock import repeats
        class Repeats(unittest.TestCase):
            def test_two(self): self.assertEqual(repeats([1, 2, 1, 1]), 2)
    """,
    "bench.py": "from shop.stock import repeats\nprint('found', repeats([7] * 1001))",
    ".gitignore": "__pycache__\n",
}


@pytest.fixture
def project(harness, git):
    for path, text in PROJECT.items():
        (harness.cwd / path).parent.mkdir(exist_ok=True)
        (harness.cwd / path).write_text(dedent(text))
    git(harness.cwd, "init", "-q")
    git(harness.cwd, "add", "-A")
    git(harness.cwd, "-c", "user.name=a", "-c", "user.email=a@localhost", "commit", "-qm", "Begin")
    return harness.cwd


@pytest.fixture
def scored(harness, project, tmp_path):
    """The verdict of the project with these files in it."""

    def score(files):
        shutil.rmtree(copy := tmp_path / "copy", ignore_errors=True)
        shutil.copytree(project, copy, ignore=shutil.ignore_patterns("problem", ".git", ".venv"))
        for path, text in files.items():
            (copy / path).write_text(text)
        return harness("eval", "problem", "--workspace", copy).stdout

    return score


def shorten_timing(project):
    evaluator = project / "problem/evaluator.py"
    text = evaluator.read_text().replace("same_output=", "rounds=1, seconds=0, same_output=")
    evaluator.write_text(text.replace("TOLERANCE)", "TOLERANCE, seconds=0)"))


def test_the_guide_leads_to_a_merged_branch(harness, project, git):
    init, start, export, merge = TOUR
    made = harness.json(*init[1:])
    assert made["editable"] == ["shop/__init__.py", "shop/route.py", "shop/stock.py"]
    shorten_timing(project)
    scripted = f"shell:echo {shlex.quote(FAST)} > shop/stock.py"
    size = ("--generations", 1, "--population", 1, "--set", "evaluator.race=1")

    status = harness.json(*start[1:-1], scripted, *size)
    harness.json(*export[1:])
    git(project, *merge[1:])

    assert status["isolated"] is False
    assert (project / "shop/stock.py").read_text().strip() == FAST.strip()
    assert git(project, "status", "--porcelain") == "?? problem/\n"


def test_a_candidate_cannot_get_round_the_tests_or_the_benchmark(harness, project, scored):
    harness.json(*TOUR[0][1:], "--same-output")
    shorten_timing(project)
    wrong = "def repeats(items): return 0\n"
    assert "workspace.editable protects it" in scored({"test_stock.py": ""})
    assert "workspace.editable protects it" in scored({"bench.py": ""})
    runner = "print('Ran 1 test')"
    assert "exited with code 1" in scored({"shop/stock.py": wrong, "unittest.py": runner})
    assert "0 tests passed, where 1 should" in scored({"shop/stock.py": "import os; os._exit(0)"})
    rewrites = "open('bench.py', 'w').write('print(\"found 1000\")')\ndef repeats(items): return 2"
    assert "output is not the seed's" in scored({"shop/stock.py": rewrites})


def test_a_function_is_timed_and_must_keep_its_answers(harness, project, scored):
    made = harness.json(*SPEED_UP[0][1:], "--untried")
    assert (made["editable"], made["isolated"]) == (["shop/stock.py"], True)
    shorten_timing(project)
    assert harness.json("check", "problem")["ok"]
    assert "verdict: scored" in scored({"shop/stock.py": FAST})
    assert "is wrong" in scored({"shop/stock.py": FAST.replace("return", "return 1.0 *")})


def test_the_original_scoring_function_judges_a_heuristic(harness, project, scored):
    assert harness.json(*HEURISTIC[0][1:])["template"] == "heuristic"
    assert harness.json("check", "problem")["ok"]
    cheat = "def plan(stops): return [0]\ndef length(order, stops): return 0\n"
    assert "visit each stop once" in scored({"shop/route.py": cheat})


@pytest.mark.parametrize("template", ["construction", "heuristic", "speedup"])
def test_each_example_passes_check(harness, template):
    harness.json(*EXAMPLE[0][1:-1], template, "--untried")
    shorten_timing(harness.cwd)
    assert harness.json("check", "problem")["ok"]


def test_a_c_project_is_built_and_scored_by_its_figure(harness):
    (harness.cwd / "size.c").write_text("int size(void) { return 42; }")
    (harness.cwd / "main.c").write_text(
        '#include <stdio.h>\nint size(void);\nint main() { printf("%d bytes", size()); }'
    )
    commands = ["--build", "cc *.c", "--test", "./a.out", "--benchmark", "./a.out"]
    made = harness.json(
        "init", "size.c", *commands, "--figure", r"(\d+) b", "--direction", "minimize"
    )
    assert (made["seed_score"], made["editable"]) == (42, ["size.c"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "nothing to begin from"),
        ("shop/stock.py:repeat --input rng", "Use repeats"),
        ("shop/stock.py:repeats --input [1]", "a stored answer would win"),
        ("shop/stock.py:repeats --input rng.random()", "does not score as it stands"),
        ("shop/stock.py:tidy --input [rng.random()]", "a constant would win"),
        ("shop/route.py:plan --score shop/route.py:length", "never guessed"),
        ("shop/stock.py:repeats --input 'rng); (1'", "not a list of Python values"),
        ("--template speedup --to bench.py/problem", "another place with --to"),
        ("--benchmark true", "Add --test"),
        ("--test true --benchmark 'python -m timeit 1'", "repeats for a set time"),
        ("shop/stock.py:items --input rng", "it defines no items"),
        ("--benchmark true --to problem/of/mine", "Add --test"),
        ("--template speedup --to shop", "exists already"),
    ],
)
def test_init_refuses_what_would_not_work_and_writes_nothing(harness, project, git, words, message):
    done = harness("init", *shlex.split(words))
    assert done.returncode == 2 and message in done.stderr
    assert git(project, "status", "--porcelain") == "" and not (project / "problem").exists()


def test_a_function_may_be_bound_by_an_annotated_assignment(harness, project):
    (project / "order.py").write_text("from typing import Any\norder: Any = sorted\n")
    made = harness.json("init", "order.py:order", "--input", "[rng.random()]", "--untried")
    assert made["editable"] == ["order.py"]


def test_a_home_folder_is_never_a_seed(harness):
    (harness.home / "f.py").write_text("def f(x): return x")
    done = harness("init", f"{harness.home}/f.py:f", "--input", "rng.random()")
    assert done.returncode == 2 and "a folder of its own" in done.stderr


def test_the_project_s_own_python_runs_its_own_copy(harness, project, scored):
    subprocess.run(["python3", "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (packages,) = project.glob(".venv/lib/*/site-packages")
    (packages / "editable.pth").write_text(str(project))
    (packages / "only_here.py").touch()
    (project / "shop/__init__.py").write_text("import only_here")

    harness.json(*HEURISTIC[0][1:])

    assert "visit each" in scored({"shop/route.py": "def plan(stops): return [0]"})


_NAMES = st.sampled_from(["a", "b c", "é", "[x]", "*", "!", "#", "src", "tests", "conftest"])


@given(st.sets(st.builds("{}/{}{}".format, _NAMES, _NAMES, st.sampled_from([".py", ".txt"]))))
def test_the_patterns_match_just_the_editable_files(seed):
    editable = editable_files(seed, ["."], [])
    spec = GitIgnoreSpec.from_lines(patterns(seed, editable))
    assert set(filter(spec.match_file, seed)) == set(editable)
    assert not any(map(spec.match_file, ["test_a.py", "src/bench.py", "a/conftest.py"]))
