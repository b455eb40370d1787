import socket
import subprocess
import sys
import zipfile

import pytest

BOTH_WAYS = """
    run = candidate.run(["python", "-c", "import project; print(project.solve())"], check=True)
    return 10 * candidate.call("project:solve") + int(run.stdout)
"""
FINDER = """
import importlib.machinery, os, sys
MAPPING = {{"project": "{0}/project"}}
class Finder:
    def find_spec(self, name, path, target=None):
        return importlib.machinery.PathFinder.find_spec(name, ["{0}"]) if name in MAPPING else None
sys.meta_path.append(Finder())
"""


def manifest(toy, text):
    toy.write("problem.yaml", f"objective: {{direction: maximize}}\n{text}")


def one_session(harness, toy, command):
    options = ("--generations", 1, "--population", 1)
    harness.json("start", toy, "--agent", f"shell:{command}", *options)
    return harness.json("attempts")[0]


@pytest.mark.parametrize(("root", "how"), [("src", "path"), ("python", "finder")])
def test_the_copy_is_imported_though_the_project_is_installed_editable(harness, toy, root, how):
    seed = toy.folder / "seed"
    toy.write(f"seed/{root}/project/__init__.py", "def solve(): return 1\n")
    toy.write("seed/.gitignore", ".venv\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", seed / ".venv"], check=True)
    (packages,) = seed.glob(".venv/lib/*/site-packages")
    (packages / "__editable___finder.py").write_text(FINDER.format(seed / root))
    line = str(seed / root) if how == "path" else "import __editable___finder"
    (packages / "project.pth").write_text(line)
    manifest(toy, "workspace: {python: seed/.venv/bin/python}")
    toy.evaluate(BOTH_WAYS)
    edit = f"sed -i s/1/7/ {root}/project/__init__.py"

    attempt = one_session(
        harness, toy, f"{edit}; python -c 'import project as p; print(p.solve())'"
    )

    assert (attempt["score"], attempt["summary"]) == (77, "7")


def wheel(folder, name):
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", "VALUE = 5")
        about = f"{name}-1.dist-info"
        archive.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{about}/RECORD", "")


def test_requirements_are_built_once_and_no_agent_can_change_them(harness, toy):
    wheel(toy.folder, "wanted")
    wheel(toy.folder, "unwanted")
    toy.write("requirements.txt", "--no-index\n--find-links .\nwanted\n")
    manifest(toy, "workspace: {requirements: requirements.txt}")
    toy.write("seed/solution.py", "import wanted\ndef solve(): return wanted.VALUE\n")
    toy.evaluate("""
        import importlib.util, wanted
        assert not importlib.util.find_spec("unwanted")
        return wanted.VALUE * candidate.call("solution.py:solve")
    """)
    install = 'pip install --no-index "$HARNESS_PROBLEM"/unwanted*.whl'

    first = harness("eval", toy)
    attempt = one_session(harness, toy, f"{install}; echo 'import unwanted' >> solution.py")
    again = harness("eval", toy)

    assert "Installing" in first.stderr and "Installing" not in again.stderr
    assert "score: 25" in first.stdout and "score: 25" in again.stdout
    assert "No module named 'unwanted'" in attempt["reason"]
    transcript = harness.json("show", "toy-1", 1)["transcript"]
    assert "Permission denied" in transcript or "Read-only file system" in transcript  # In /tmp.


def test_data_is_shared_read_only_and_never_copied(harness, toy, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    (corpus / "small").write_text("3")
    with open(corpus / "huge", "wb") as file:
        file.truncate(50 << 30)
    toy.write("hidden/labels/one", "100")
    manifest(toy, f"workspace: {{data: [{corpus}, hidden/labels]}}")
    toy.evaluate("""
        assert candidate.run(["sh", "-c", "echo > corpus/small"]).returncode
        assert candidate.run(["cat", task.hidden / "labels/one"]).returncode
        ours = int(open("corpus/small").read()) + int((task.hidden / "labels/one").read_text())
        return ours * int(candidate.run(["cat", "corpus/small"]).stdout)
    """)
    deeds = "cat corpus/small; echo > corpus/small; rm corpus; mkdir corpus; echo 9 > corpus/small"

    attempt = one_session(harness, toy, f"{deeds}; echo 1 > other.py")

    assert (attempt["score"], attempt["summary"]) == (309, "3")
    assert (corpus / "small").read_text() == "3"


def test_the_network_and_gpus_can_be_granted(harness, toy):
    toy.write(
        "seed/solution.py",
        """
        import os, socket
        def solve(port):
            socket.create_connection(("127.0.0.1", port)).close()
            socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET).close()
            os.listdir("/sys/bus")
            return int(os.environ["CUDA_VISIBLE_DEVICES"])
        """,
    )
    manifest(toy, "workspace: {network: true}\nlimits: {gpus: 1}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        toy.evaluate(f'return candidate.call("solution.py:solve", {listener.getsockname()[1]})')

        assert harness.json("eval", toy, env={"CUDA_VISIBLE_DEVICES": "3"})["score"] == 3


@pytest.mark.parametrize("key", ["python: /bin/true", "requirements: none.txt", "data: absent"])
def test_what_is_missing_is_named(harness, toy, key):
    manifest(toy, f"workspace: {{{key}}}")

    done = harness("eval", toy)

    assert done.returncode == 2 and f"workspace.{key.partition(':')[0]}" in done.stderr
