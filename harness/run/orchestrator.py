"""The main loop. It spawns, scores and prunes, and never writes solution code."""

import time
from collections.abc import Iterable
from itertools import islice

from harness.events import RunEnded
from harness.model import Scoring
from harness.run.ledger import Ledger
from harness.run.planner import Planner
from harness.run.pool import Pool
from harness.search import schedule


def drive(ledger: Ledger, planner: Planner, pool: Pool) -> None:
    state = ledger.state
    while not pool.interrupted:
        ledger.take_requests()
        if state.stopping == "halt":
            break
        ledger.judge_what_is_known(busy=pool.running)
        if schedule.may_plan(state, pool.running) and (plan := planner.plan()):
            ledger.record(*plan)
        _measure(schedule.scorings(state), ledger, pool)
        for start in schedule.session_starts(state, pool.free_slots, time.time()):
            ledger.record(start)  # First, so that no session runs which a crash could erase.
            pool.submit(ledger.session_job(start.attempt, planner.skills))
        if schedule.is_closing(state, pool.running):
            _measure(schedule.closing_scorings(state), ledger, pool)
            if not pool.running:
                return ledger.record(schedule.ending(state))
        ledger.take(pool.next_result())
    pool.interrupt()
    while pool.running:
        ledger.take(pool.next_result())
    return ledger.record(RunEnded("interrupted", "it was interrupted"))


def _measure(scorings: Iterable[Scoring], ledger: Ledger, pool: Pool) -> None:
    for scoring in islice((each for each in scorings if each not in pool.running), pool.free_slots):
        pool.submit(ledger.scoring_job(scoring))
