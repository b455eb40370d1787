"""Each session has a git repository of its own."""

import json
from pathlib import Path

AGENT = """
import subprocess
def sh(script):
    return subprocess.check_output(["sh", "-ec", script], text=True).splitlines()
seen = sh("git status --short; git stash list; git log --topo-order --all --format=%s")
seen += sh("git for-each-ref --format='%(refname)'")
answer(10 + attempt)
if attempt == 1:
    sh('''for undo in checkout restore; do echo x > table.txt; git $undo table.txt; done
        git stash; grep 'return 1$' solution.py; git stash pop
        git add -A; git commit -m Mine; git diff seed | grep 'return 11'; git gc -q
        git switch -c other; echo x > more.py; git add -A; git commit -m More; git switch work
        echo x > solution.py; git stash; git branch -f seed''')
if attempt == 2:
    os.remove(os.environ["HARNESS_EVALUATOR"])
if attempt == 3:
    sh("git diff seed | grep 'return 1$'; git commit -am Mine; git switch -c same")
    answer(20)
    sh('touch "$(cat ../git/objects/info/alternates)/mine" || true')
report(summary=json.dumps(seen))
"""


def test_git_works_in_a_session_and_only_the_working_files_count(harness, toy, git):
    toy.write("seed/.gitattributes", "*.txt text eol=crlf\n")
    toy.write("seed/table.txt", "1\n")
    options = ("--generations", 2, "--population", 2, "--jobs", 1, "--set", "search.polish=0")
    options += ("--set", "search.survivors=1", "--set", "search.simplify=false")

    repo = harness.json("start", toy, "--agent", toy.agent(AGENT), *options)["repo"]

    first, cheat, third, _ = harness.json("attempts")
    assert (first["score"], cheat["verdict"], third["score"]) == (11, "disqualified", 20)
    assert git(repo, "diff", "--name-only", "seed", "attempts/1") == "solution.py\n"
    assert git(repo, "show", "attempts/1:table.txt") == "1\n"
    assert first["summary"].endswith("were kept, not the stash, the branch other]")
    parent, seed, *branches = json.loads(third["summary"])
    assert parent.startswith("Attempt 1,") and seed.startswith("Seed")
    assert branches == ["refs/heads/seed", "refs/heads/work"]
    assert "Mine" not in git(repo, "log", "--all") and git(repo, "fsck", "--strict") == ""
    assert not Path(repo, ".git/objects/mine").exists()
