"""What a session wrote is kept, as it wrote it."""

import json

ONCE = ("--generations", 1, "--population")


def results(harness):
    return [each["score"] or each["verdict"] for each in harness.json("attempts")]


def scripts(toy, *commands):
    """An agent that answers 10 more than its attempt's number, and then runs a command."""
    agent = toy.agent(f"answer(10 + attempt); os.system({list(commands)}[attempt - 1])")
    return ("--agent", agent, *ONCE, len(commands))


def test_the_last_word_stands_unless_it_was_cut_off_or_has_no_score(harness, toy):
    agent = toy.agent("""
        answer(100 + attempt)
        os.system("harness eval")
        answer([98, 97, "(", 96, 200, 95][attempt - 1])
        report(summary="I mended it.")
        if attempt == 6:
            os.remove(os.environ["HARNESS_EVALUATOR"])
        if attempt in (4, 5):
            os.kill(os.getpid(), 9)
        sys.exit(attempt == 2)
    """)

    harness.json("start", toy, "--agent", agent, *ONCE, 6)

    assert results(harness) == [98, 97, 103, 104, 200, "disqualified"]
    summaries = [each["summary"] for each in harness.json("attempts")]
    assert summaries[0] == summaries[4] == "I mended it."
    assert "What the session left has no score, so this attempt is" in summaries[2]
    assert "The session was cut off, so this attempt is" in summaries[3]
    assert "+def solve(): return 101" in harness.json("show", 1)["earlier"]
    assert "+def solve(): return 96" in harness.json("show", 4)["left"]
    assert harness.json("show", 4)["left"].endswith("\n")  # Else git calls the patch corrupt.
    assert "+def solve(): return (" in harness("show", 3).stdout


def test_wider_rules_bring_back_a_last_word_that_was_replaced(harness, toy):
    toy.write("seed/other.py", "N = 0\n")
    agent = toy.agent("""
        answer(attempt + 1)
        os.system("harness eval")
        name = ["other", "helper"][attempt - 1]
        open(f"{name}.py", "w").write(f"N = {attempt + 7}")
        answer(f"__import__('{name}').N")
    """)
    narrow = ("--set", "workspace.editable=/solution.py")

    harness.json("start", toy, "--agent", agent, *ONCE, 2, *narrow)
    assert results(harness) == [2, 3]
    harness.json("resume", "--rescore", "--set", "workspace.editable=/*.py")
    assert results(harness) == [8, 9]
    harness.json("resume", "--rescore", *narrow)
    assert results(harness) == [2, 3]


def test_litter_costs_nothing(harness, toy, git):
    many = "for i in $(seq 1001); do : > build/$i.d; done"
    options = scripts(
        toy,
        "head -c 11000000 /dev/zero | tee perf.data > trace.bin; touch core out.prof",
        f"mkdir build; echo '*' > build/.gitignore; {many}",
        f"mkdir build; {many}; touch helper.py",
        "mkdir -p target/debug; touch target/CACHEDIR.TAG target/debug/a",
    )

    repo = harness.json("start", toy, *options)["repo"]

    assert results(harness) == [11, 12, 13, 14]
    added = git(repo, "log", "--all", "--format=", "--name-only").split()
    assert set(added) == {"solution.py", "helper.py"}
    assert "were not kept: trace.bin" in harness.json("attempts")[0]["summary"]


def test_housekeeping_is_not_cheating(harness, toy):
    toy.write("seed/Cargo.lock", "version = 3\n")
    toy.write("seed/check.py", "x=['a',1]\n")
    options = scripts(
        toy,
        "git clean -fdxq; rm -rf ~/*",
        "find . -name '*.py' | xargs sed -i s/candidate/cand/g",
        "echo 'version = 4' > Cargo.lock; touch package-lock.json",
        """echo 'x = ["a", 1]' > check.py""",
        "echo 'x = []' > check.py",
        'sed -i s/candidate/cand/g "$HARNESS_EVALUATOR"',
    )

    harness.json("start", toy, *options, "--set", "workspace.editable=/solution.py")

    assert results(harness) == [11, 12, 13, 14, "invalid", "disqualified"]
    assert "Cargo.lock" not in harness.json("show", 3)["diff"]


def test_tidying_spares_the_inspirations_and_a_polish_may_leave_its_tools(harness, toy):
    agent = toy.agent("""
        os.system("git clean -fdxq")
        prompt = open(os.environ["HARNESS_PROMPT"]).read()
        paths = [os.path.relpath(each["path"]) for each in context["inspirations"]]
        others = [each for each in paths if not each.endswith(f"/{context['parents'][0]}")]
        assert all(f"`{path}/`" in prompt for path in others)
        report(summary=json.dumps([open(f"{path}/solution.py").read() for path in paths]))
        if context["operator"] == "polish":
            open("tune.py", "w").write("pass")
        answer(10 + attempt)
    """)

    harness.json("start", toy, "--agent", agent, "--generations", 2, "--population", 2)

    last = harness.json("attempts")[-1]
    assert (last["operator"], last["score"]) == ("polish", 14)
    seen, notice = last["summary"].splitlines()
    assert json.loads(seen) and "left out: tune.py" in notice


def test_only_a_secret_that_the_agent_was_given_is_taken_out_of_its_program(harness, toy, git):
    code = "def solve(created_at=0): return len('0123456789')  # $MY_KEY"
    config = {"shell": f'echo "{code}" > solution.py', "env": ["MY_KEY"]}
    env = {"DB_PASSWORD": "12345678", "SORT_KEY": "created_at", "MY_KEY": "made-up-42"}

    options = ("--agent", "a", "--set", f"agents.a={json.dumps(config)}", *ONCE, 1)
    repo = harness.json("start", toy, *options, env=env)["repo"]

    assert git(repo, "show", "best:solution.py").strip() == code.replace("$MY_KEY", "[redacted]")


def test_a_respelled_program_is_a_duplicate_only_if_its_result_agrees(harness, toy):
    # As a compiler's directive does, a comment decides this result in a way that nothing shows.
    toy.evaluate("""
        code = "import glob; print(sum(open(f).read().count('fast') for f in glob.glob('s*')))"
        return 1 + int(candidate.run(["python", "-c", code], check=True).stdout)
    """)
    agent = toy.agent('answer(["1 # a", "1 # fast", "(1) # fast", "1 # fast"][attempt - 1])')

    harness.json("start", toy, "--agent", agent, *ONCE, 4)

    assert results(harness) == ["duplicate", 2, "duplicate", "duplicate"]
    reasons = [each["reason"] for each in harness.json("attempts")]
    assert "as the seed" in reasons[0] and all("as attempt 2" in each for each in reasons[2:])
