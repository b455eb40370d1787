"""The examples in docs/agents.md."""

import os
import re
import shlex
import shutil

from harness.agents.registry import find_agent
from harness.manifest import AgentConfig, Budget
from harness.problem.load import read_problem
from harness.resolved_agent import resolve
from tests.conftest import BIN, ROOT

PAGE = (ROOT / "docs/agents.md").read_text()


def test_the_manifest_example_defines_its_agents(toy):
    example = re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1]
    toy.write("problem.yaml", f"objective: {{direction: maximize}}\n{example}")

    manifest = read_problem(toy.folder).manifest

    assert all(find_agent(name, manifest) for name in manifest.agents)
    assert resolve("claude:opus", manifest).config == AgentConfig(
        use="claude", model="opus", effort="high"
    )


def test_without_their_clis_the_commands_say_what_to_install(harness, toy, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    for path in filter(None, map(shutil.which, ("git", "bwrap"))):
        (tools / os.path.basename(path)).symlink_to(path)
    lines = (
        re.search(r"```sh\n(.*?)```", PAGE, re.S)[1].replace("my_problem", str(toy)).splitlines()
    )

    doctor, *starts = (
        harness(*shlex.split(each, comments=True)[1:], env={"PATH": f"{BIN}:{tools}"})
        for each in lines
    )

    assert doctor.returncode == 0 and "npm install" in doctor.stdout
    assert all(each.returncode == 2 and "npm install" in each.stderr for each in starts)


def test_every_key_is_described():
    assert [
        key for key in (*AgentConfig.model_fields, *Budget.model_fields) if key not in PAGE
    ] == []
