"""Stores a run that every later version must open: python -m tests.store.make_stored_run

Run it for each new journal format. Once a format has been released, its files never change.
"""

import json
import os
import sqlite3
import sys
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import killing
from harness.store.journal import FORMAT

STORED = Path(__file__).parent / "stored_runs"
_SILENT = "import signal; signal.signal(2, signal.SIG_DFL)\n"  # A traceback would hold paths.
# The run is stopped during attempt 2, so that it holds an interrupted session.
_WAITING = """
if context["attempt"] == 2 and not os.path.exists(".harness/interrupted"):
    with open("notes.txt", "w") as file:
        file.write("unfinished")
    os.execvp("sleep", ["sleep", "600"])
"""


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        start = killing.start_arguments(folder, generations=2)
        (folder / "problem/agents/agent.py").write_text(_SILENT + killing.AGENT + _WAITING)
        machine = killing.Machine(folder / "home")
        driver = machine.spawn(*start)
        while not list(folder.glob("home/.harness/runs/run/scratch/*/*/work/notes.txt")):
            assert driver.poll() is None
        driver.terminate()
        driver.communicate()
        machine.ask("say", "Keep it short.")
        machine.ask("resume")
        expected = {name: machine.ask(name) for name in ("attempts", "lineages")}
        journal = sqlite3.connect(folder / "home/.harness/runs/run/journal.db")
        journal.execute("UPDATE harness_events SET body = replace(body, ?, '/gone')", [str(folder)])
        _refuse_local_paths(journal, folder)
        STORED.mkdir(exist_ok=True)
        (STORED / f"format-{FORMAT}.sql").write_text("\n".join([*journal.iterdump(), ""]))
        (STORED / f"format-{FORMAT}.json").write_text(json.dumps(expected, indent=1) + "\n")


def _refuse_local_paths(journal: sqlite3.Connection, folder: Path) -> None:
    texts = [body.encode() for (body,) in journal.execute("SELECT body FROM harness_events")]
    texts += [
        zlib.decompress(blob) for (blob,) in journal.execute("SELECT content FROM harness_blobs")
    ]
    for path in (folder, Path(sys.prefix), Path(sys.base_prefix), STORED.parents[2].resolve()):
        found = [text for text in texts if os.fsencode(path) in text]
        assert not found, f"the run mentions {path}: {found[0]!r}"


if __name__ == "__main__":
    main()
