ONE = ("--generations", 1, "--population", 1)


def test_a_session_sees_its_score_and_its_cost_is_kept(harness, toy):
    agent = toy.agent(
        "answer(42); os.system('harness eval'); report(summary='hi', usd=2, tokens=9)"
    )

    status = harness.json("start", toy, "--agent", agent, *ONE)

    attempt = harness.json("show", status["run"], 1)
    assert "score: 42" in attempt["transcript"] and attempt["summary"] == "hi"
    assert status["spend"] == {"usd": 2, "tokens": 9}


def test_a_session_ends_with_its_agent_though_a_child_holds_the_pipe(harness, toy):
    agent = "shell:sleep 600 & echo 'def solve(): return 3' > solution.py"

    assert harness.json("start", toy, "--agent", agent, *ONE, timeout=60)["best"]["score"] == 3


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


def test_caches_links_and_cli_configuration_stay_out_of_the_commit(harness, toy, git):
    agent = (
        "shell:mkdir .claude __pycache__; touch .claude/x __pycache__/y CLAUDE.md .env helper.py;"
        "ln -s /etc/passwd link; mkfifo pipe"
    )

    status = harness.json("start", toy, "--agent", agent, *ONE)

    files = git(status["repo"], "ls-tree", "-r", "--name-only", "attempts/1").split()
    assert files == ["helper.py", "solution.py"]
