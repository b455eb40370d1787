import random

import numpy as np
import pytest

from harness.kit.timing import equal, speedup


def test_bursts_of_load_do_not_move_the_speedup():
    rng = random.Random(0)

    def loaded(seconds):
        return seconds * rng.uniform(0.99, 1.01) * (rng.uniform(2, 9) if rng.random() < 0.2 else 1)

    assert speedup([(loaded(3), loaded(1)) for _ in range(100)]) == pytest.approx(3, rel=0.02)


def test_being_quick_on_most_inputs_does_not_hide_the_rest():
    assert speedup([(1, 0.1), (1, 0.1), (1, 9)] * 30) < 1


def test_equality_is_exact_whatever_holds_the_numbers():
    assert equal({"a": np.array([1, np.nan])}, {"a": (1, float("nan"))})
    assert not equal(np.zeros(2), np.zeros((1, 2))) and not equal(np.zeros(1), 0)
    assert not equal([0.1 + 0.2], [0.3]) and not equal([1], [1, 1])


def test_a_run_times_side_by_side_with_sessions_and_finds_the_faster(harness, toy):
    toy.write("problem.yaml", "objective: {direction: maximize}\nevaluator: {race: 1}")
    toy.write("seed/solution.py", "import time\ndef solve(): time.sleep(0.1)")
    toy.evaluate("""
        from harness.kit.timing import compare
        timing = compare(candidate, "solution.py:solve", lambda rng: (), seconds=0)
        return 1 + (timing.speedup > 1.8 and candidate.read("solution.py").endswith("None\\n"))
    """)
    agent = toy.agent("answer([None, 0, '[]'][attempt - 1]); os.system('harness eval')")

    options = ("--generations", 1, "--population", 3, "--jobs", 3)
    status = harness.json("start", toy, "--agent", agent, *options)

    assert (status["best"]["attempt"], status["best"]["score"]) == (1, 2)
    assert "the reference gives None" in harness.json("attempts")[1]["reason"]


def test_a_broken_reference_is_the_evaluators_fault(harness, toy):
    toy.write("hidden/reference/solution.py", "import os\ndef solve(): os._exit(3)")
    toy.evaluate('return candidate.reference("hidden/reference").call("solution.py:solve")')

    result = harness.json("eval", toy, code=1)

    assert result["verdict"] == "evaluator_error" and "the reference gave no" in result["reason"]
