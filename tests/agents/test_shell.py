import json
import socket

ONE = ("--generations", 1, "--population", 1)


def test_a_session_is_scored_and_charged_and_only_its_program_is_kept(harness, toy, git):
    agent = toy.agent("""
        answer("(lambda anything: anything)(42)")
        os.system("harness eval")
        os.system("mkdir .claude __pycache__; touch .claude/x __pycache__/y CLAUDE.md .env")
        os.system("touch helper.py; ln -s /etc/passwd link; mkfifo pipe")
        os.system("sleep 600 &")  # It holds the pipe, and the session must end all the same.
        report(summary="hi", usd=2, tokens=9)
    """)
    placeholder = {"OPENAI_API_KEY": "anything"}  # To take it out would spoil the program.

    status = harness.json("start", toy, "--agent", agent, *ONE, env=placeholder, timeout=120)

    attempt = harness.json("show", status["run"], 1)
    assert "score: 42" in attempt["transcript"] and attempt["summary"] == "hi"
    assert (status["best"]["score"], status["spend"]) == (42, {"usd": 2, "tokens": 9})
    files = git(status["repo"], "ls-tree", "-r", "--name-only", "attempts/1").split()
    assert files == ["helper.py", "solution.py"]


def test_a_command_for_a_session_that_is_gone_says_so(harness):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"{closed.getsockname()[1]}:token", "nonsense"):
            done = harness("eval", env={"HARNESS_EVAL": address})

            assert done.returncode == 2 and done.stderr.startswith("$HARNESS_EVAL: no session")


def test_what_a_session_leaves_is_scored_though_it_timed_out(harness, toy):
    agent = "shell:echo 'def solve(): return 3' > solution.py; sleep 600"

    status = harness.json("start", toy, "--agent", agent, *ONE, "--set", "limits.session_seconds=2")

    assert status["best"]["score"] == 3


def test_a_terminal_agent_gets_its_answers(harness, toy):
    toy.write(
        "problem.yaml",
        """
        objective: {direction: maximize}
        agents:
          asker:
            shell: 'test -t 0 && echo "Which?" && read n && echo "solve = lambda: $n" >solution.py'
            tty: true
            answers: {"Which?": "12"}
        """,
    )

    assert harness.json("start", toy, "--agent", "asker", *ONE)["best"]["score"] == 12


def test_evaluations_have_a_quota_and_asking_again_is_free(harness, toy):
    agent = toy.agent("""
        for value in (5, 5, 6, 7, 5):
            answer(value)
            os.system("harness eval --json")
    """)

    status = harness.json(
        "start", toy, "--agent", agent, *ONE, "--set", "limits.session_evaluations=2"
    )

    lines = harness.json("show", status["run"], 1)["transcript"].splitlines()
    replies = [json.loads(each) for each in lines if each.startswith("{")]
    assert [each["score"] for each in replies] == [5, 5, 6, None, 5]
    assert "limits.session_evaluations" in replies[3]["reason"]


def test_an_evaluation_outlasts_a_tool_limit_and_is_not_idleness(harness, toy):
    toy.evaluate("""
        import time
        score = candidate.call("solution.py:solve")
        time.sleep(4 * (score == 5))
        return score
    """)
    agent = toy.agent("""
        answer(5)
        while os.system("timeout 2 harness eval"): pass
        answer(6)  # So that no later evaluation is slow.
    """)
    limits = ("--set", "limits.session_evaluations=1", "--set", "limits.idle_seconds=3.5")

    status = harness.json("start", toy, "--agent", agent, *ONE, *limits)

    assert "score: 5" in harness.json("show", status["run"], 1)["transcript"]


def test_secrets_reach_nothing_that_is_stored(harness, toy, git):
    secrets = {"MY_API_KEY": 'sk-"quoted"-0123456789', "PASSED": "plain-name-0123456789"}
    shell = (
        'env; env >&2; env > notes.txt; touch "$PASSED";'
        'echo "def solve(): return 2" > solution.py;'
        "python -c 'import os, json; print(json.dumps(dict(os.environ)))';"
        r"printf '\033[31m%s\033[0m%s' ${PASSED%%-*} -${PASSED#*-} >&2; exit 1"
    )
    config = {"shell": shell, "env": list(secrets)}
    toy.write(
        "problem.yaml",
        json.dumps({"objective": {"direction": "maximize"}, "agents": {"a": config}}),
    )

    done = harness("start", toy, "--agent", "a", *ONE, env=secrets)

    status = harness.json("status")
    shown = harness.json("show", status["run"], 1)
    assert status["best"]["score"] == 2 and "MY_API_KEY=[redacted]" in shown["transcript"]
    texts = [done.stdout, done.stderr, str(shown), git(status["repo"], "log", "--all", "-p")]
    texts += [each.read_text("latin-1") for each in harness.cwd.rglob("*") if each.is_file()]
    assert not any("-0123456789" in each for each in texts)


def test_a_killed_run_keeps_no_key_that_an_agent_printed(harness, toy, eventually):
    shell = "test -d .harness/interrupted && exit; echo $KEY; echo $KEY >&2; touch said; sleep 600"
    config = {"shell": shell, "env": ["KEY"]}
    options = ("--agent", "a", "--set", f"agents.a={config}", *ONE)
    driver = harness.spawn("start", toy, *options, env={"KEY": "sk-0123456789"})
    eventually(lambda: list(harness.cwd.glob(".harness/runs/*/scratch/*/*/work/said")))

    driver.kill()

    def holds_the_key():
        paths = [*harness.cwd.rglob("*"), *harness.scratch.rglob("*")]
        files = [each for each in paths if each.is_file()]
        return any(b"sk-0123456789" in each.read_bytes() for each in files if each.suffix != ".new")

    eventually(lambda: not holds_the_key(), seconds=20)
    # This shell lacks the key, so the driver that reads that output could not redact it.
    assert harness.json("resume")["state"] == "finished"
    assert not holds_the_key()


def test_a_cli_that_hangs_after_its_result_is_done(harness, toy, tmp_path):
    result = {"total_cost_usd": 0.5, "result": "Done.", "type": "result"}
    result["modelUsage"] = {"m": {"inputTokens": 3, "outputTokens": 4}}
    (folder := tmp_path / "tools").mkdir()
    script = f"echo 'def solve(): return 4' > solution.py; echo '{json.dumps(result)}'; sleep 600"
    (folder / "claude").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "claude").chmod(0o755)
    env = {"PATH": f"{folder}:{harness.env['PATH']}", "ANTHROPIC_API_KEY": "scripted"}

    harness.json("start", toy, "--agent", "claude", *ONE, env=env, timeout=120)

    (attempt,) = harness.json("attempts")
    assert (attempt["score"], attempt["summary"], attempt["usd"]) == (4, "Done.", 0.5)
