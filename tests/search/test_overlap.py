"""Long and uneven sessions: no slot waits, the tuner gets its turn, and a stall is met."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.simulation import Simulation
from harness.model import Report, Spend, Verdict
from harness.search.conversation import notebook_for


def run_of(score, evaluation=1.0, usd=None, jobs=4, seed=0, seconds=None, **sections):
    """Attempt N scores `score(N)`, and crashes if that is None. A session takes about a minute."""

    def agent(session):
        number = session.assignment.attempt
        return f"{score(number)} {number}", Report(spend=Spend(usd))

    def judge(program):
        if (result := program.split()[0]) == "None":
            return Verdict("crashed", reason="KeyError", seconds=evaluation)
        return Verdict("scored", float(result), seconds=evaluation)

    def lengths(number):
        return 60 * random.Random(f"{seed} {number}").lognormvariate(0, 0.8)

    manifest = {"objective": {"direction": "maximize"}, **sections}
    return Simulation(manifest, "0 seed", agent, judge, jobs, lengths=seconds or lengths).run()


def assignments(run, operator=None):
    made = [each.assignment for each in run.state.attempts.values()][1:]
    return [each for each in made if operator in (None, each.operator)]


def test_a_slow_session_holds_up_no_generation_even_across_a_kill(harness, toy, gate):
    body = "wait() if attempt == 1 else time.sleep(0.5); answer(99 if attempt == 1 else attempt)"
    options = ("--generations", 3, "--jobs", 4, "--set", "budget.usd=null")
    agent = toy.agent(gate.code + body)
    driver = harness.spawn("start", toy, "--agent", agent, *options, "--set=search.overlap=true")

    held = gate.arrival()
    harness.read_until(driver, "generation 3 begins")
    driver.kill()
    driver.wait()
    gate.open(held)

    assert harness.json("resume")["best"]["attempt"] == 1
    attempts = [each for each in harness.json("attempts") if each["operator"] != "tune"]
    assert [each["generation"] for each in attempts] == [1] * 4 + [2] * 4 + [3] * 4
    assert "pruned" in {each["state"] for each in harness.json("lineages")}


@settings(max_examples=30)
@given(
    st.lists(st.none() | st.integers(-9, 9), min_size=1, max_size=20),
    st.sampled_from(["generations", "greedy"]),
    st.integers(1, 5),
    st.integers(2, 7),
    st.integers(0, 99),
)
def test_overlapping_generations_are_whole_and_lose_no_leader(
    script, policy, population, jobs, seed
):
    search = {"policy": policy, "population": population}

    state = run_of(lambda n: script[n % len(script)], jobs=jobs, seed=seed, search=search).state

    assert [len(state.generations[each]) for each in range(1, 9)] == [population] * 8
    assert state.best is state.seed or state.best.score == max(
        each.best.score for each in state.alive.values() if each.best
    )
    for each in list(state.attempts.values())[1:]:
        kinds = {state.attempts[parent].verdict.kind for parent in each.assignment.parents}
        assert kinds == {"crashed" if each.assignment.operator == "repair" else "scored"}


def test_overlap_keeps_every_operator_and_the_setting_makes_a_run_repeatable():
    def score(number):
        return None if number % 5 == 1 else number

    overlapping = run_of(score, budget={"generations": 16})
    one, other = (run_of(score, seed=seed, search={"overlap": False}) for seed in (1, 2))

    operators = {each.operator for each in assignments(overlapping)}
    assert operators == {"explore", "improve", "crossover", "repair", "simplify", "polish"}
    assert all(each.inspirations for each in assignments(overlapping, "improve"))
    assert overlapping.busy_seconds / overlapping.now > 3.5 > one.busy_seconds / one.now
    assert assignments(one) == assignments(other)


def test_the_tuner_gets_new_leaders_beside_the_paid_attempts_while_it_is_cheap_and_gains():
    cheap, dear = (run_of(lambda n: n, evaluation=seconds) for seconds in (0.01, 1))
    tuned = assignments(cheap, "tune")
    numbers = set()

    def useless(number):
        return -1 if number in numbers else number

    for _ in range(3):  # Each pass finds the number of the next tuning.
        in_vain = assignments(run_of(useless, evaluation=0.01), "tune")
        numbers.update([each.attempt for each in in_vain if each.attempt not in numbers][:1])

    assert len({each.generation for each in tuned}) == len(tuned) > 3
    assert {each.agent for each in tuned} == {"tuner"} and cheap.state.judged == 32 + len(tuned)
    assert not assignments(dear, "tune") and 2 <= len(in_vain) < len(tuned)


@pytest.mark.parametrize(
    ("usd", "budget", "generations"), [(0.1, {}, 6), (0.1, {"patience": None}, 12), (0, {}, 12)]
)
def test_a_stalled_run_tries_a_fresh_agent_on_the_winner_and_stops_if_it_is_paid(
    usd, budget, generations
):
    budget = budget | {"generations": 12}

    run = run_of(lambda n: 9 if n == 2 else 1 / n, usd=usd, jobs=1, budget=budget)

    fresh = [each for each in assignments(run) if each.fresh]
    assert run.state.generation == generations and assignments(run)[-1].operator == "polish"
    assert [(x.generation, x.parents) for x in fresh] == [(n, (2,)) for n in range(4, generations)]
    assert ("budget.patience=null" in run.state.ending.reason) == (generations < 12)


def test_a_generation_is_completed_though_overlap_ends_within_it():
    # After attempt 6 the mean session is under half a second.
    state = run_of(lambda n: n, 0.01, jobs=2, seconds=lambda n: 2.5 if n == 1 else 0.01).state

    assert state.overlapping_generation == 2 and not state.overlaps
    assert [len(state.generations[each]) for each in range(1, 9)] == [4] * 8


def test_a_policy_is_the_same_in_capitals():
    runs = (run_of(lambda n: 1, usd=0.1, search={"policy": each}) for each in ("greedy", "Greedy"))
    assert assignments(next(runs)) == assignments(next(runs))


def test_a_notebook_reaches_the_next_try_of_its_lineage_unless_its_author_cheated():
    run = run_of(lambda n: 9 if n == 1 else 1 / n, jobs=1)
    state, best = run.state, run.state.best
    failed = state.lineages[best.assignment.lineage].attempts[-2]
    following = state.lineages[best.assignment.lineage].attempts[-1]
    for each in (best, failed):
        each.session = replace(each.session, notebook=f"of {each.number}")
    following.session = None

    assert failed is not best and notebook_for(state, following) == f"of {failed.number}"
    failed.revoked = "it cheated"
    assert notebook_for(state, following) == f"of {best.number}"
