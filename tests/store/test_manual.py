import re
import shutil
import subprocess

from tests.conftest import ROOT


def test_the_examples_of_the_manual_work(harness, toy, server):
    shutil.copytree(toy, harness.cwd / "my_problem")
    url = server.new_database()
    passfile = harness.home / ".pgpass"
    passfile.touch(0o600)
    passfile.write_text(f"*:*:*:*:{server.password}\n")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/machines.md").read_text(), re.S)
    script = re.sub(r"postgresql://\S+", url.replace(f":{server.password}", ""), "".join(blocks))

    subprocess.run(["sh", "-ec", script], cwd=harness.cwd, env=harness.env, check=True)

    assert harness.json("status", "long")["generation"] == 2
    assert harness.json("status", "moved", "--db", url)["generation"] == 2
