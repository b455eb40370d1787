"""The main loop. It spawns, scores and prunes, and never writes solution code."""

import time

from harness.events import RunEnded
from harness.run.ledger import Ledger
from harness.run.planner import Planner
from harness.run.pool import Pool
from harness.search import schedule


def drive(ledger: Ledger, planner: Planner, pool: Pool) -> None:
    state = ledger.state
    while not pool.interrupted:
        ledger.judge_what_is_known(busy=pool.running)
        if schedule.may_plan(state, pool.running) and (plan := planner.plan()):
            ledger.record(*plan)
        for scoring in schedule.scorings(state):
            if pool.has_room_for(scoring):
                pool.submit(ledger.scoring_job(scoring))
        for start in schedule.session_starts(state, pool.free_slots, time.time()):
            ledger.record(start)  # First, so that no session runs which a crash could erase.
            pool.submit(ledger.session_job(start.attempt, planner.skills))
        if not pool.running and not schedule.is_paused(state):
            if not (closing := schedule.closing_scorings(state)):
                return ledger.record(schedule.ending(state))
            for scoring in closing[: pool.free_slots]:
                pool.submit(ledger.scoring_job(scoring))
        ledger.take(pool.next_result())
    while pool.running:
        ledger.take(pool.next_result())
    return ledger.record(RunEnded("interrupted", "it was interrupted"))
