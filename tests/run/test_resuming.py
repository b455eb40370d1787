COUNTING = "answer(attempt + 1)"


def test_a_changed_evaluator_is_adopted_only_with_rescore(harness, toy, git):
    harness.json("start", toy, "--agent", toy.agent(COUNTING), "--generations", 1)
    toy.evaluate('return -candidate.call("solution.py:solve") % 100')

    kept = harness("resume", "--generations", 2, "--set", "search.polish=0")
    assert "--rescore" in kept.stderr and "evaluator.py" in kept.stderr
    assert [each["score"] for each in harness.json("attempts")] == list(range(2, 10))

    status = harness.json("resume", "--rescore")
    assert [each["score"] for each in harness.json("attempts")] == list(range(98, 90, -1))
    assert (status["seed_score"], status["best"]["attempt"]) == (99, 0)
    assert "scored 9.0" not in git(status["repo"], "log", "--all")


def test_a_setting_that_changes_scores_needs_rescore(harness, toy):
    harness.json("start", toy, "--agent", toy.agent(COUNTING), "--generations", 1)
    flip = ("--set", "objective.direction=minimize")

    refused = harness("resume", *flip)

    assert refused.returncode == 2 and "objective.direction" in refused.stderr
    assert harness.json("resume", *flip, "--rescore")["best"]["score"] == 1


def test_a_mended_evaluator_just_works_when_nothing_was_scored(harness, toy):
    toy.evaluate("return 1 / 0")
    harness.json("start", toy, "--agent", toy.agent(COUNTING), "--generations", 1, code=1)
    toy.evaluate('return candidate.call("solution.py:solve")')

    assert harness.json("resume")["best"]["score"] == 5


def test_start_from_takes_a_winner_or_an_attempt_as_the_seed(harness, toy):
    start = ("start", toy, "--agent", toy.agent(COUNTING), "--generations")
    harness.json(*start, 1, "--name", "first")

    assert harness.json(*start, 0, "--from", "first")["seed_score"] == 5
    assert harness.json(*start, 0, "--from", "first:2")["seed_score"] == 3
