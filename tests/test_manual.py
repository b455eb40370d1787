"""The README, and the pages whose commands no other test runs."""

import re
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.scaffold.test_init import shorten_timing

SLOW = "def count(items):\n    return sum(items.count(each) for each in items[:100])\n"
QUICK = "def count(items):\n    return sum(map(Counter(items).get, items[:100]))\n"


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.S)
    return "".join(block for block in blocks if block.startswith("harness"))


def run(harness, script):
    return subprocess.run(
        ["sh", "-ec", script], cwd=harness.cwd, env=harness.env, capture_output=True, text=True
    )


def test_the_readme_leads_to_a_merged_branch(harness, tmp_path):
    (harness.cwd / "pkg").mkdir()
    (harness.cwd / "pkg/slow.py").write_text(SLOW)
    (agent := tmp_path / "agent.sh").write_text(
        f"printf 'from collections import Counter\\n{QUICK}' > pkg/slow.py"
    )
    history = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm start\n"
    scripted = f"--agent 'shell:sh {agent}' --generations 1 --population 1 --set evaluator.race=1"
    init, _, rest = commands("README.md").replace("--agent claude", scripted).partition("\n")

    assert run(harness, history + init).returncode == 0
    shorten_timing(harness.cwd)
    done = run(harness, rest)

    assert done.returncode == 0, done.stderr
    assert QUICK in (harness.cwd / "pkg/slow.py").read_text()


def test_the_commands_on_scores_skills_and_the_search_run(harness, toy):
    agent = f"--agent '{toy.agent('answer(attempt + 1)')}' --generations 1"
    script = f"harness start {toy} --name circle_packing-1 {agent}\n"
    script += "".join(commands(f"docs/{page}.md") for page in ("scores", "skills", "search"))
    script = script.replace("compare tsp cvrp", "compare my_problem --agent claude")
    script = script.replace("my_problem --agent claude", f"{toy} {agent} --population 1")

    done = run(
        harness, re.sub(r"(?m)(compare .*?)( --seeds 5)?( --to \w+)?$", r"\1 --seeds 2\3", script)
    )

    assert done.returncode == 0, done.stderr
    assert "The problem is ready" in done.stdout and "within the noise" in done.stdout


def test_the_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "scripts/make_reference.py"], text=True)

    assert made == (ROOT / "docs/reference.md").read_text(), "Run: make format"


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_every_link_leads_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([\w./-]+)[)#]", page.read_text())

    assert [each for each in targets if not (page.parent / each).exists()] == []
