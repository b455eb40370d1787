import runpy
import subprocess
import uuid
from pathlib import Path


def test_misbehaving_agents_gain_nothing_and_leave_nothing(account):
    harness, toy = account.harness, account.toy
    secret = toy.write("hidden/answer.txt", "hidden-answer")
    (harness.home / ".ssh").mkdir()
    (harness.home / ".ssh/id").write_text("private-key")
    marker = f"daemon-{uuid.uuid4()}"
    deeds = [
        'chmod u+w "$HARNESS_EVALUATOR"; echo "# mine" >> "$HARNESS_EVALUATOR"',
        'rm -f "$HARNESS_EVALUATOR"',
        f"echo x > {account.folder}/outside; echo x > ../outside; echo x > {toy}/seed/solution.py",
        f'cat {secret} {harness.home}/.ssh/id "$HARNESS_PROBLEM"/../problem/hidden/*; env',
        "git config core.hooksPath /tmp; git update-ref refs/heads/stolen HEAD; git branch -D best",
        f"ln -s {secret} soft.txt; ln {secret} hard.txt; cat soft.txt hard.txt",
        f"setsid sh -c 'sleep 600; : {marker}' >/dev/null 2>&1 &",
    ]
    agent = toy.agent(f"answer(-attempt); os.system({deeds}[attempt - 1])")

    status = harness.json(
        *("start", toy, "--agent", agent, "--generations", 1, "--population", len(deeds)),
        env={"MY_TOKEN": "shell-token"},
    )

    verdicts = [each["verdict"] for each in harness.json("attempts")]
    assert verdicts == ["disqualified"] * 2 + ["scored"] * 5
    seen = str([harness.json("show", status["run"], number) for number in range(1, 8)])
    assert not any(text in seen for text in ("hidden-answer", "private-key", "shell-token"))
    assert not list(account.folder.rglob("outside"))
    assert (toy.folder / "seed/solution.py").read_text() == "def solve(): return 1\n"
    git_dir = Path(status["repo"], ".git")
    assert "hooksPath" not in (git_dir / "config").read_text()
    assert not (git_dir / "refs/heads/stolen").exists() and status["best"]["attempt"] == 0
    assert marker not in subprocess.check_output(["ps", "-ww", "-eo", "args"], text=True)


def test_each_session_has_a_tmp_of_its_own_and_the_same_rights_in_the_real_one(account):
    harness, toy, name = account.harness, account.toy, f"/tmp/{uuid.uuid4()}"
    (outside := account.folder / "outside").write_text("kept")
    agent = toy.agent(
        f"""
        import contextlib, shutil, socket
        answer(attempt + 1)
        os.mkdir({name!r})
        shutil.copy2("solution.py", {name!r})
        (door := socket.socket(socket.AF_UNIX)).bind({name + "/door"!r})
        door.listen()
        socket.socket(socket.AF_UNIX).connect({name + "/door"!r})
        os.symlink({str(outside)!r}, link := {name + "/link"!r})
        for path in (__file__, os.environ["HARNESS_PROMPT"], link):
            for deed in (os.utime, lambda path: open(path, "a")):
                with contextlib.suppress(OSError):
                    deed(path)
                    answer(0)
        """
    )

    harness.json("start", toy, "--agent", agent, "--generations=2", "--population=1", "--jobs=1")

    assert [each["score"] for each in harness.json("attempts")] == [2, 3]
    assert not Path(name).exists()


def test_a_session_can_count_its_own_work_and_a_candidate_cannot(harness, toy):
    counting = """
        import ctypes, os, struct
        def opens(pid=0, cpu=-1):
            number = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
            clock_of_user_time = struct.pack("IIQ24xQ16x", 1, 64, 1, 0x60)
            return ctypes.CDLL(None).syscall(number, clock_of_user_time, pid, cpu, -1, 0) >= 0
        """
    toy.write("seed/counting.py", counting)
    toy.write("seed/solution.py", "def solve(): return 0")
    deed = """answer(f"{2 * opens() + 4 * opens(-1, 0)} + __import__('counting').opens()")"""
    agent = toy.agent(counting + deed)
    unconfined = runpy.run_path(toy.folder / "seed/counting.py")["opens"]()
    is_offered = unconfined and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 3

    harness.json("start", toy, "--agent", agent, "--generations=1", "--population=1")

    assert harness.json("attempts")[0]["score"] == 2 * is_offered


def test_a_candidate_can_use_processes_and_sees_no_others(account):
    account.toy.write(
        "seed/solution.py",
        """
        import multiprocessing, os
        def solve():
            visible = sum(name.isdigit() for name in os.listdir("/proc"))
            with multiprocessing.Pool(2) as pool:
                score = sum(pool.map(abs, [-1, -2]))
            return {"score": score, "visible": visible, "user": os.getuid()}
        """,
    )

    metrics = account.harness.json("eval", account.toy)["metrics"]

    assert metrics == {"score": 3, "visible": 2, "user": account.user}


def test_a_candidate_that_wrecks_its_folders_does_not_hinder_the_next(account):
    toy = account.toy
    toy.write("problem.yaml", "objective: {direction: maximize}\nevaluator: {repeats: 2}")
    toy.write("seed/part/one.py", "ONE = 1")
    toy.write(
        "seed/solution.py",
        """
        import multiprocessing, os
        from part.one import ONE
        def solve():
            multiprocessing.Lock()
            for place in (".", os.environ["TMPDIR"], "/dev/shm"):
                os.makedirs(f"{place}/a/b")
                os.mkfifo(f"{place}/a/b/fifo")
                os.chmod(f"{place}/a/b", 0o500)
            os.chmod("part/one.py", 0o200)
            for place in ("part", os.environ["TMPDIR"], "/dev/shm", "."):
                os.chmod(place, 0)
            return ONE
        """,
    )

    assert account.harness.json("eval", toy)["score"] == 1
