"""A problem that begins with no working program."""

MANIFEST = """
objective: {direction: minimize}
workspace: {build: grep -q solve solution.py}
search: {population: 1, polish: 0, simplify: false}
budget: {generations: null}
"""


def test_a_run_begins_with_no_working_seed_only_if_the_manifest_allows_it(harness, toy):
    toy.write("problem.yaml", MANIFEST)
    toy.write("seed/solution.py", "# Nothing yet.\n")
    agent = toy.agent("answer('1 / 0' if attempt == 1 else 10.123456 - attempt)")
    start = ("start", toy, "--agent", agent, "--set", "budget.attempts=1")
    refused = harness(*start)
    assert refused.returncode and "the seed does not score" in refused.stdout + refused.stderr

    fruitless = harness(*start, "--set", "workspace.seed_may_fail=true")
    assert fruitless.returncode and "no program has scored" in fruitless.stdout + fruitless.stderr
    status = harness.json("resume", "--set", "budget.attempts=3")
    assert (status["state"], status["seed_score"]) == ("finished", None)
    assert (status["best"]["attempt"], status["best"]["score"]) == (3, 10.123456 - 3)


def test_an_evaluator_that_no_program_has_proven_stops_the_run_when_it_fails(harness, toy):
    evaluator = "def evaluate(candidate, task):\n    return {}\n"
    call = 'candidate.call("solution.py:solve")'
    toy.write("problem.yaml", MANIFEST)
    toy.write("seed/solution.py", "# Nothing yet.\n")
    toy.write("evaluator.py", evaluator.format(f"{call} + typo"))
    options = ("--set", "workspace.seed_may_fail=true", "--set", "budget.attempts=3")

    broken = harness("start", toy, "--agent", toy.agent("answer(10.123456 - attempt)"), *options)

    said = " ".join((broken.stdout + broken.stderr).split())
    assert broken.returncode and "the evaluator may be broken" in said and "typo" in said
    assert len(harness.json("attempts")) == 1
    toy.write("evaluator.py", evaluator.format(f'{{"scroe": {call}}}'))
    assert "gave no metric" in harness("resume", "--rescore", "--json").stdout
    assert len(harness.json("attempts")) == 1
    toy.write("evaluator.py", evaluator.format(call))
    assert harness.json("resume", "--rescore")["best"]["attempt"] == 3
    assert harness.json("show", 1)["verdict"] == "scored"
