from benchmarks import tuner

SHORT = ["--generations", 1, "--population", 2, "--set", "search.tuner_evaluations=25"]


def test_three_sessions_remove_99_percent_of_the_error_of_four_very_different_constants():
    start, end = tuner.errors("--generations", "3", "--population", "1")

    assert end < start / 100


def test_with_no_agent_it_tunes_the_marked_numbers_alike_for_any_jobs(harness, toy, git):
    fixed = "FIXED = 2.5\r\n# EVOLVE-BLOCK-START\r\n"
    rest = "# EVOLVE-BLOCK-END\r\ndef solve(): return FIXED - abs(N - 17.3) - abs(W + 0.4)\r\n"
    toy.write("seed/solution.py", f"{fixed}N,  W = 5,  0.5  # 1 of 2\r\n{rest}")

    first, second = (harness.json("start", toy, *SHORT, "--jobs", jobs) for jobs in (1, 2))

    harness.json("apply", "--to", "best")
    text = (harness.cwd / "best/solution.py").read_bytes().decode()
    exec(text, values := {})
    assert text == f"{fixed}N,  W = {values['N']:d},  {values['W']}  # 1 of 2\r\n{rest}"
    assert first["best"]["score"] == second["best"]["score"] > -1 > first["seed_score"]
    assert second["spend"]["usd"] == 0


def test_it_polishes_another_agents_winner(harness, toy):
    toy.evaluate('return -abs(candidate.call("solution.py:solve") - 3)')
    options = ["--agent", toy.agent("answer(2.5)"), "--set", "search.polisher=tuner"]

    status = harness.json("start", toy, *options, "--generations", 2, "--population", 1)

    assert status["best"]["attempt"] == 2 and status["best"]["score"] > -0.05


def test_it_says_so_when_there_is_nothing_to_tune(harness, toy):
    toy.write("seed/solution.py", "def solve(): return len('a')\n")

    harness.json("start", toy, "--agent", "tuner", *SHORT)

    assert "no numeric constant" in harness("attempts").stdout


def test_it_ends_at_the_sessions_time_limit_and_on_ctrl_c(harness, toy):
    toy.write(
        "seed/solution.py", "import time\ndef solve(): return time.sleep(len('a') / 4) or 1.5"
    )
    endless = ["--generations", 1, "--population", 1, "--set", "search.tuner_evaluations=100000"]
    run = harness.spawn("start", toy, "--agent", "tuner", *endless)

    harness.read_until(run, "attempt 1 started")
    run.send_signal(2)

    assert run.wait(60) == 130
    assert harness.json("resume", "--set", "limits.session_seconds=2")["state"] == "finished"
    assert len(harness.json("show", "toy-1", 1)["transcript"].splitlines()) < 30
