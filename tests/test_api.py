import re
import subprocess
import sys
from pathlib import Path

import pytest

import harness as api

GUIDE = (Path(__file__).parent.parent / "docs/python.md").read_text()


def test_the_guide_s_script_runs(harness):
    (script,) = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
    argv = [sys.executable, "-c", script]
    printed = subprocess.check_output(argv, cwd=harness.cwd, env=harness.env, text=True)
    assert f"1 scored {harness.json('attempts')[0]['score']}" in printed
    assert (harness.cwd / "best/solution.py").read_text() in printed


def test_a_run_is_resumed_and_read_afresh(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HARNESS_HOME", raising=False)
    agent = toy.agent("answer(attempt + len(context['params']['text']))")
    overrides = {"search.population": 1, "search.polish": 0, "params.text": "a: '#é😀"}

    def broken_display(line):
        raise RuntimeError(line)

    with pytest.warns(match="progress"):
        run = api.start(
            toy, agent=agent, generations=1, overrides=overrides, progress=broken_display
        )
    reader = api.open_run()
    run.resume(generations=2)

    assert [each.score for each in reader.attempts] == [8, 9]
    assert (reader.state, reader.seed_score, reader.best.attempt) == ("finished", 1, 2)
    assert reader.files(2) == {"solution.py": b"def solve(): return 9\n"}
    with pytest.raises(api.UserError, match="search.population"):
        api.start(toy, overrides={"search.population": 0})
    with pytest.raises(api.UserError, match="jobs"):
        api.start(toy, jobs=-1)
    with pytest.raises(api.UserError, match="takes a set"):
        api.start(toy, overrides={"params.sizes": {1, 2}})
