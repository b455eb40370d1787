import threading
import time
from contextlib import closing

import pytest

from harness.sandbox.launch import Caps, Launch
from harness.sandbox.owner import Sandbox


@pytest.fixture
def sandbox():
    with closing(Sandbox(True, deny=[])) as opened:
        yield opened


@pytest.fixture
def shell(sandbox, tmp_path):
    (folder := tmp_path / "own").mkdir()

    def launch(script, **caps):
        policy, environment = sandbox.policy([], [folder]), sandbox.environment(folder)
        return Launch(str(folder), environment, policy, Caps(**caps), ("sh", "-c", script))

    launch.folder = folder
    return launch


def test_a_folder_that_was_replaced_can_still_be_written(sandbox, shell):
    runner = sandbox.runner()
    assert runner.run(shell("true")).returncode == 0
    shell.folder.rmdir()
    shell.folder.mkdir()

    assert runner.run(shell("echo x > file")).returncode == 0


def test_endless_output_is_cut_in_the_middle(sandbox, shell):
    ended = sandbox.runner().run(shell("echo first; head -c 200000000 /dev/zero; echo last"))

    assert ended.stdout.startswith("first") and ended.stdout.endswith("last\n")
    assert "bytes cut" in ended.stdout and len(ended.stdout) < 20_000


def test_a_session_stands_still_during_timing_and_is_not_charged(sandbox, shell, eventually):
    runner, ticks = sandbox.runner(), shell.folder / "ticks"
    began = time.monotonic()
    runner.start(shell("while :; do echo >> ticks; sleep 0.01; done"))
    eventually(ticks.exists)

    with sandbox.turns.shared(), sandbox.quiet():
        paused_at, size = time.monotonic(), ticks.stat().st_size
        sandbox.runner().start(shell("touch latecomer"))
        time.sleep(0.5)
        assert ticks.stat().st_size == size and not (shell.folder / "latecomer").exists()
        paused = time.monotonic() - paused_at

    eventually(lambda: ticks.stat().st_size > size and (shell.folder / "latecomer").exists())
    runner.stop()
    assert runner.wait().seconds <= time.monotonic() - began - paused


def test_no_evaluation_works_while_another_is_timing(sandbox):
    working, company = set(), []

    def evaluate(name):
        for _ in range(5):
            with sandbox.turns.shared():
                working.add(name)
                time.sleep(0.002)
                working.remove(name)
                if name % 2:
                    with sandbox.quiet():
                        working.add(name)
                        time.sleep(0.002)
                        company.append(working - {name})
                        working.remove(name)

    threads = [threading.Thread(target=evaluate, args=(name,)) for name in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert company == [set()] * 15
