"""The choice of a winner under noise, on the state alone, so that it can be tried many times."""

import random
from statistics import mean

from harness import events
from harness.manifest import Manifest, Settings
from harness.model import Assignment, Report, SessionResult, Spend, Verdict
from harness.search import fold, schedule
from harness.search.state import State


def contest(truths, measure):
    """The winner, and the state once all that the schedule asks for has been measured."""
    state, manifest = State(), Manifest(objective={"direction": "maximize"})

    def settle(wanted):
        while scorings := list(wanted(state)):
            for number, purpose, round in scorings:
                verdict = Verdict("scored", measure(truths[number]))
                judged = events.AttemptJudged(number, verdict)
                again = events.Measured(number, purpose, round, verdict)
                fold.apply(state, judged if purpose == "first" else again, 1)

    fold.apply(state, events.RunStarted(Settings(manifest=manifest), "", ""), 1)
    settle(schedule.scorings)
    for number in range(1, len(truths)):
        planned = Assignment(number, (number + 3) // 4, str(number), "explore")
        result = SessionResult(Report(), str(number), str(number), 0, "", "")
        fold.apply(state, events.Planned((planned,)), 1)
        fold.apply(state, events.SessionStarted(number, Spend()), 1)
        fold.apply(state, events.SessionEnded(number, result), 1)
        if number % 4 == 0:
            settle(schedule.scorings)
    settle(schedule.closing_scorings)
    return state.attempts[schedule.ending(state).winner], state


def test_under_noise_the_truly_best_wins_and_its_report_is_unbiased():
    rng, wins, naive_wins, errors = random.Random(0), 0, 0, []
    for _ in range(60):
        truths = [0.0] * 41
        truths[best := rng.randrange(1, 41)] = 10.0

        winner, state = contest(truths, lambda truth: rng.gauss(truth, 8))

        wins += winner.number == best
        naive_wins += max(state.attempts.values(), key=lambda each: each.first.score).number == best
        errors.append(mean(winner.scores("final")) - truths[winner.number])
    assert wins >= 42 and wins > 2.5 * naive_wins
    assert abs(mean(errors)) < 1 and mean(map(abs, errors)) < 3


def test_a_deterministic_evaluator_pays_once_for_each_new_leader():
    winner, state = contest([0, 5, 6, 7, 8, *[1] * 36], float)

    assert winner.number == 4
    assert sum(len(each.measured) for each in state.attempts.values()) == 3
