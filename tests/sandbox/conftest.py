import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.conftest import ROOT, Harness, Toy

NOBODY = 65534
PYTHON = "/usr/bin/python3"  # The tests' own may lie in root's home.
# Mounts that this command alone sees, since the checkout may lie there too.
AS_NOBODY = f"""
mount --bind "$1" "$0/checkout" && mount --bind "$2" "$0"/venv/lib/*/site-packages && shift 2 &&
chown -R {NOBODY} "$0/own" && export PYTHONPATH="$0/checkout" PATH="$0/venv/bin:/usr/bin:/bin" &&
exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups python -m harness "$@"
"""


class HarnessOfNobody(Harness):
    def __init__(self, folder):
        self.folder = folder
        folder.chmod(0o755)
        for name in ("own", "checkout"):
            (folder / name).mkdir()
        subprocess.run([PYTHON, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        super().__init__(folder / "own")

    def spawn(self, *arguments, env=None):
        places = [self.folder, ROOT, sysconfig.get_path("purelib")]
        argv = ["unshare", "--mount", "sh", "-c", AS_NOBODY, *places, *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(argv, cwd=self.cwd, env=self.env | (env or {}), text=True, **pipes)


@pytest.fixture(params=["as ourselves", "as an ordinary user"])
def account(request, harness, toy, tmp_path):
    """The command and a toy problem, for root and for a user without any privilege."""
    if request.param == "as ourselves" or os.getuid():
        yield SimpleNamespace(harness=harness, toy=toy, folder=tmp_path, user=os.getuid())
        return
    if not Path(f"{PYTHON}.{sys.version_info.minor}").exists():
        pytest.skip(f"{PYTHON} is not the version that the packages were installed for")
    with tempfile.TemporaryDirectory() as name:
        command, own = HarnessOfNobody(Path(name)), Path(name, "own")
        yield SimpleNamespace(harness=command, toy=Toy(own / "toy"), folder=own, user=NOBODY)
