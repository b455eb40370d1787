"""Sets a run up, new or resumed, hands it to the main loop, and cleans up after it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol

from harness.events import Event, RunStarted
from harness.folder import remove
from harness.manifest import Settings
from harness.model import Blobs
from harness.problem import Frozen, Problem, private_paths
from harness.run.ledger import Ledger
from harness.run.orchestrator import drive
from harness.run.planner import Planner
from harness.run.pool import Pool
from harness.run.worker import SLOT_PREFIX, Worker
from harness.sandbox import canary
from harness.sandbox.owner import Sandbox
from harness.store.packing import pack
from harness.store.runs import StoredRun, home
from harness.store.worktree import remove_worktrees


class Audience(Protocol):
    def show(self, event: Event) -> None: ...
    def say(self, text: str) -> None: ...


@contextmanager
def proven_sandbox(source: Path, enabled: bool) -> Iterator[Sandbox]:
    with closing(Sandbox(enabled, deny=[home(), *private_paths(source)])) as sandbox:
        canary.prove(sandbox)
        yield sandbox


def conduct(
    run: StoredRun,
    problem: Problem,
    settings: Settings,
    sandbox: Sandbox,
    audience: Audience,
    rescore: bool = False,
) -> None:
    """Returns once the run has finished, failed or been interrupted. The caller holds its lock."""
    blobs: Blobs = {}
    if run.state.created_at:
        Ledger(run, audience.show).take_requests()  # A `stop` meant for the last driver ends here.
    started = RunStarted(settings, pack(problem.files, blobs), pack(problem.seed, blobs), rescore)
    run.append(started, blobs)
    ledger = Ledger(run, audience.show)
    ledger.branches.rebuild()
    frozen, git_dir = Frozen(problem, run.scratch), ledger.branches.repo.git_dir
    planner = Planner(run, problem, audience.say)

    def worker(slot: int | str) -> Worker:
        return Worker(run.scratch / f"{SLOT_PREFIX}{slot}", frozen, sandbox, git_dir)

    with closing(Pool(settings.jobs, sandbox, worker)) as pool, _on_signals(pool.interrupt):
        _recover_sessions(ledger, planner, worker)
        drive(ledger, planner, pool)
    # Not after a fault: the slots may then hold work that the journal lacks.
    remove_worktrees(git_dir, SLOT_PREFIX)
    remove(run.scratch)


def _recover_sessions(ledger: Ledger, planner: Planner, worker: Callable[[str], Worker]) -> None:
    """Takes what the sessions of a driver that died have left in their slots."""
    if not ledger.state.in_session:
        return
    slots = [
        path.name.removeprefix(SLOT_PREFIX) for path in ledger.run.scratch.glob(f"{SLOT_PREFIX}*")
    ]
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(worker(slot))) for slot in slots or ["1"]]
        for number in sorted(ledger.state.in_session):
            brief = ledger.session_job(number, planner.skills).brief
            found = (each.recover(brief) for each in workers)
            ledger.take(next(filter(None, found), None) or workers[0].never_began(brief))


@contextmanager
def _on_signals(handle: Callable[[], None]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if is_main else []
    if is_main and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: handle()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
