"""A score depends on the program alone, and not on what the machine or the run is doing."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.conftest import BIN

ONE = ("--generations", 1, "--population", 1)
SPLITS = "evaluator: {splits: [train, validation, holdout]}"


def configure(toy, keys):
    toy.write("problem.yaml", f"objective: {{direction: maximize}}\n{keys}\n")


@pytest.fixture
def scratch(harness):
    """Finds a file in the worktrees and copies."""

    def find(name):
        return [Path(each, name) for each, _, names in os.walk(harness.scratch) if name in names]

    return find


def family(pid):
    listings = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for each in listings for child in each.read_text().split()]
    return [pid, *(each for child in children for each in family(child))]


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("T")


def test_no_session_runs_while_the_driver_is_stopped(harness, toy, scratch, eventually):
    agent = toy.agent("""
        while not os.path.exists("done"):
            with open("spent", "a") as file: file.write("$")
            time.sleep(0.01)
        answer(2)
    """)
    limit = "limits.session_seconds=2.5"
    driver = harness.spawn("start", toy, "--agent", agent, *ONE, "--set", limit)
    (spent,) = eventually(lambda: scratch("spent"))
    driver.send_signal(signal.SIGSTOP)
    session = [
        pid for pid in family(driver.pid) if "agent.py" in Path(f"/proc/{pid}/cmdline").read_text()
    ]
    eventually(lambda: all(map(is_stopped, session)))
    before = spent.read_text()
    spent.with_name("done").touch()
    time.sleep(2.5)  # Past the session's limit.
    assert spent.read_text() == before and "2" not in spent.with_name("solution.py").read_text()
    driver.send_signal(signal.SIGCONT)
    assert driver.wait() == 0
    assert harness.json("status")["best"]["score"] == 2


@pytest.mark.parametrize("stopped", [lambda pid: [pid], family], ids=["driver", "machine"])
def test_an_evaluation_that_was_frozen_begins_again(harness, toy, gate, stopped):
    configure(
        toy, "limits: {candidate_seconds: 2, evaluator_seconds: 2}\nworkspace: {network: true}"
    )
    # It watches the clock, as a search does, so a stop lowers its score.
    solve = "def solve(): began = time.time(); wait(); return int(time.time() < began + 2)"
    toy.write("seed/solution.py", f"import time\n{gate.code}{solve}")
    command = harness.spawn("eval", toy)
    first_try = gate.arrival()
    for pid in (pids := stopped(command.pid)):
        os.kill(pid, signal.SIGSTOP)
    time.sleep(2.2)  # Past its limit.
    gate.open(first_try)
    for pid in pids:
        os.kill(pid, signal.SIGCONT)
    assert "score: 1.0" in command.communicate()[0]


def test_a_busy_session_yields_to_an_evaluation(harness, toy, gate):
    if not Path("/proc/self/autogroup").exists():
        pytest.skip("this kernel has no autogroups")
    harness.env["HARNESS_SANDBOX"] = "landlock"
    configure(toy, "evaluator: {network: true}")
    toy.evaluate(f"{gate.code}return candidate.call('solution.py:solve') or wait() or 0")
    # A coding CLI starts each command in a group of its own, which `nice` does not reach.
    agent = toy.agent(f"""
        exec({gate.code!r})
        import subprocess
        busy = subprocess.Popen(["sh", "-c", "while :; do :; done"], start_new_session=True)
        def reaches(nice):
            for _ in range(600):
                if open(f"/proc/{{busy.pid}}/autogroup").read().split()[-1] == nice: return True
                time.sleep(0.05)
            return False
        answer(0)
        evaluation = subprocess.Popen(["harness", "eval"])
        yields = reaches("19")
        wait()
        evaluation.wait()
        answer(1 + (yields and reaches("0") and os.nice(0) == 19))
    """)
    driver = harness.spawn("start", toy, "--agent", agent, *ONE)
    gate.open(gate.arrival(), gate.arrival())  # The evaluation lasts until the agent has looked.
    assert driver.wait() == 0 and harness.json("status")["best"]["score"] == 2


def test_a_timeout_on_crowded_cores_is_measured_again(harness, toy):
    configure(toy, "limits: {candidate_seconds: 1.5}\nworkspace: {network: true}")
    toy.write(
        "seed/solution.py",
        """
        import os, socket
        def solve(port):
            if socket.create_connection(("127.0.0.1", port)).recv(1) == b"0":
                os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
                os.fork()  # The two keep each other waiting.
                while True: pass
            return 1
        """,
    )
    with Service(lambda count: b"%d" % count) as service:
        toy.evaluate(f"return candidate.call('solution.py:solve', {service.port})")
        assert harness.json("eval", toy)["score"] == 1


class Service:
    """On loopback. `reply` gets the number of earlier connections."""

    def __init__(self, reply):
        self.listener, self.reply = socket.create_server(("127.0.0.1", 0)), reply
        self.port = self.listener.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _serve(self):
        with suppress(OSError):
            for count in itertools.count():
                with self.listener.accept()[0] as connection:
                    connection.sendall(self.reply(count))


@pytest.mark.parametrize("dropped", [0, 1, 2])
def test_a_passing_fault_of_the_evaluator_is_nobodys(harness, toy, dropped):
    configure(toy, "evaluator: {network: true}")
    with Service(lambda count: b"" if count == dropped else b"1") as service:
        toy.evaluate(f"""
            import socket
            answer = candidate.call("solution.py:solve")
            return answer * float(socket.create_connection(("127.0.0.1", {service.port})).recv(1))
        """)
        status = harness.json("start", toy, "--agent", toy.agent("answer(50)"), *ONE)
    assert status["best"]["score"] == 50


def test_each_thread_of_an_evaluator_gets_its_own_answer(harness, toy):
    toy.write("seed/solution.py", "def solve(n, twice): return twice(n)")
    toy.evaluate("""
        from concurrent.futures import ThreadPoolExecutor
        programs = [candidate, candidate.reference()]
        def is_right(n):
            program = programs[n % 2]
            if n % 25 == 0:
                with program.quiet():
                    return program.run(["echo", n]).stdout == f"{n}\\n"
            if n % 49 == 0:
                program.restart()
            return program.call("solution.py:solve", n, lambda n: 2 * n) == 2 * n
        with ThreadPoolExecutor(8) as threads:
            return sum(threads.map(is_right, range(200)))
    """)
    assert harness.json("eval", toy)["score"] == 200


def test_a_fork_of_the_evaluator_is_told_to_use_threads(harness, toy):
    toy.evaluate("""
        import multiprocessing
        global ask
        def ask(_): return candidate.call("solution.py:solve")
        with multiprocessing.get_context("fork").Pool(2) as pool:
            return sum(pool.map(ask, range(4)))
    """)
    assert "use a thread instead" in harness("eval", toy).stdout


def test_multiprocessing_works_for_candidates_evaluators_and_agents(harness, toy):
    harness.env.pop("HARNESS_SCRATCH", None)  # A socket's path has at most 107 bytes.
    harness.env["HARNESS_SANDBOX"] = "landlock"  # Under bubblewrap, agents have no Unix sockets.
    code = """
import multiprocessing
def solve():
    with multiprocessing.Manager() as manager:
        shared = manager.list()
        with multiprocessing.get_context("forkserver").Pool(2) as pool:
            pool.map(shared.append, [1, 2])
        return sum(shared)
"""
    toy.write("seed/solution.py", code)
    toy.write("helper.py", code)
    toy.evaluate("import helper; return candidate.call('solution.py:solve') * helper.solve()")
    agent = toy.agent("""
        if __name__ == "__main__":
            exec(open("solution.py").read())
            answer(2 * solve())
    """)
    status = harness.json("start", toy, "--agent", agent, *ONE)
    assert (status["seed_score"], status["best"]["score"]) == (9, 18)


def test_a_link_leads_to_no_socket_outside(harness, toy, tmp_path):
    harness.env["HARNESS_SANDBOX"] = "landlock"  # Its supervisor follows the link for the child.
    toy.write(
        "seed/solution.py",
        """
        import os, socket
        def solve(folder):
            os.symlink(folder, "way")
            done = 0
            for act, address in [("connect", "way/door"), ("bind", "way/new"), ("bind", "\\0new")]:
                try:
                    getattr(socket.socket(socket.AF_UNIX), act)(address)
                    done += 1
                except PermissionError:
                    pass
            return done
        """,
    )
    toy.evaluate(f"return candidate.call('solution.py:solve', {str(tmp_path)!r})")
    with socket.create_server(str(tmp_path / "door"), family=socket.AF_UNIX):
        assert harness.json("eval", toy)["score"] == 0


def test_whole_second_timestamps_hide_no_change(harness, toy, tmp_path):
    image, disk = tmp_path / "image", tmp_path / "disk"
    disk.mkdir()
    make = shutil.which("mkfs.ext4", path="/usr/sbin:/sbin") or "false"
    mounted = ["unshare", "-m", "sh", "-c", f'mount -o loop {image} {disk} && "$@"', "-"]
    for command in ([make, "-q", "-I", "128", image, "64M"], [*mounted, "true"]):
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("no file system can be mounted")
    configure(toy, "evaluator: {repeats: 8}")
    toy.write("seed/count", "0")
    toy.write(
        "seed/solution.py",
        """
        def solve():
            count = int(open("count").read()) + 1
            open("count", "w").write(str(count))
            return count
        """,
    )
    toy.evaluate("import time; time.sleep(0.1); return candidate.call('solution.py:solve')")
    env = harness.env | {"HARNESS_SCRATCH": str(disk)}
    said = subprocess.check_output([*mounted, BIN / "harness", "eval", toy], env=env, text=True)
    assert "score: 1.0\n" in said


def test_other_splits_seeds_are_this_machines_secret(harness, toy, tmp_path):
    configure(toy, "evaluator: {splits: [train, validation], race: 1}")
    toy.evaluate("candidate.call('solution.py:solve'); return task.seed % 10**6")
    elsewhere = {"HOME": str(tmp_path / "elsewhere")}

    def seed(split, **options):
        return harness.json("eval", toy, "--split", split, **options)["score"]

    own = toy.write("hidden/salt", "a problem's own")
    assert seed("validation") == seed("validation", env=elsewhere)
    own.unlink()
    here = seed("validation")
    assert here != seed("validation", env=elsewhere)
    assert seed("train") == seed("train", env=elsewhere)

    agent = toy.agent(f"""
        try: print(open("{harness.home}/.local/state/harness/salt/value").read())
        except (PermissionError, FileNotFoundError): answer(attempt + 1)  # Denied, or hidden.
    """)
    toy.evaluate(f"return candidate.call('solution.py:solve') * (task.seed % 10**6 == {here})")
    harness.json("start", toy, "--agent", agent, *ONE)
    resumed = harness("resume", "--generations", 2, "--rescore", env=elsewhere)
    assert "attempt 2 scored 3" in resumed.stderr


@pytest.mark.parametrize("fault", ["1 / 0", "float('nan')"])
def test_an_evaluator_that_is_broken_on_the_holdout_costs_nothing(harness, toy, fault):
    configure(toy, SPLITS)
    toy.evaluate(f"return {fault} if task.split == 'holdout' else 1")
    failed = harness.json("start", toy, "--agent", toy.agent("answer(2)"), *ONE, code=1)
    assert failed["state"] == "failed" and harness.json("attempts") == []

    toy.evaluate("return candidate.call('solution.py:solve')")
    assert harness.json("resume")["best"]["holdout"] == 2
