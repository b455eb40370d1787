import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.kit.calls import Clocks
from harness.kit.timing import Round, audited, equal, speedup


def test_bursts_of_load_do_not_move_the_speedup():
    rng = random.Random(0)

    def loaded(seconds):
        return seconds * rng.uniform(0.99, 1.01) * (rng.uniform(2, 9) if rng.random() < 0.2 else 1)

    assert speedup([(loaded(3), loaded(1)) for _ in range(100)]) == pytest.approx(3, rel=0.02)


def test_being_quick_on_most_inputs_does_not_hide_the_rest():
    assert speedup([(1, 0.1), (1, 0.1), (1, 9)] * 30) < 1


seconds = st.floats(1e-6, 10)


@given(seconds, seconds, seconds, st.floats(1e-9, 1), st.floats(0, 1))
def test_a_cheat_hides_no_more_than_the_stated_bound(reference, work, passing, claimed, paid):
    theirs = Clocks(reference, reference + passing)
    ours = Clocks(claimed * work, work + paid * passing)

    charged = audited([Round(theirs, ours)] * 5) * reference

    assert charged >= work - 1.25 * passing - 1e-9


def test_noise_in_passing_data_costs_an_honest_candidate_nothing():
    rng = random.Random(0)

    def clocks(calls):
        return Clocks(calls, calls + 20 * rng.uniform(0.8, 1.2) * (3 if rng.random() < 0.1 else 1))

    assert audited([Round(clocks(100), clocks(1)) for _ in range(20)]) == pytest.approx(0.01)


def test_passing_is_not_timed_and_the_report_gives_the_outside_figure_too(harness, toy):
    toy.write("problem.yaml", "objective: {direction: maximize, metric: speedup}")
    toy.write("seed/solution.py", "import time\ndef solve(data): time.sleep(0.02)")
    toy.evaluate("""
        from harness.kit.timing import compare
        return compare(candidate, "solution.py:solve", lambda rng: (bytes(99),), seconds=0).metrics
    """)
    agent = "shell:echo 'def solve(data): pass' > solution.py"

    said = harness("start", toy, "--agent", agent, "--generations", 1, "--population", 1).stdout

    best = harness.json("status")["best"]
    assert 1 < best["outside_speedup"] < best["score"]
    assert f"passing the data, the speed-up is {best['outside_speedup']:.3g}" in said
    assert "outside_speedup" in harness("show", 1).stdout


def test_waits_for_a_core_are_not_taken_out_of_a_sleep(harness, toy):
    toy.write("seed/solution.py", "import time\ndef solve(): time.sleep(0.02)")
    toy.evaluate("""
        import time, harness.judge.candidate
        from harness.kit.arguments import pack
        from harness.kit.calls import take_turn
        harness.judge.candidate.core_wait_seconds = time.monotonic  # As if it never got a core.
        turns = [take_turn(candidate, "solution.py:solve", [pack(())], False) for _ in range(5)]
        return min((each.net or each.plain).outside for each in turns)
    """)

    # Less would leave a nearly free candidate nothing to be forgiven for passing its data.
    assert harness.json("eval", toy)["score"] > 0.015


def test_a_plain_loser_gets_few_rounds_and_may_reuse_its_buffer(harness, toy, tmp_path):
    toy.write("seed/solution.py", "def solve(x): return [x]")
    toy.evaluate("""
        from harness.kit.timing import compare
        return compare(candidate, "solution.py:solve", lambda rng: (rng.random(),)).rounds
    """)
    (copy := tmp_path / "copy").mkdir()
    slow = "import time\ndef solve(x, out=[0]): time.sleep(0.005); out[0] = x; return out"
    (copy / "solution.py").write_text(slow)

    assert harness.json("eval", toy, "--workspace", copy)["score"] == 3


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
