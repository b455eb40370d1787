import queue
import signal
import threading

import pytest

from harness.cancellation import Cancellation
from harness.errors import Interrupted


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_once_even_if_it_arrives_under_a_lock_that_a_callback_needs(number):
    cancellation, lock, calls = Cancellation(), threading.Lock(), queue.SimpleQueue()
    cancellation.on_cancel(lambda: calls.put(lock.acquire(timeout=30)))
    before = signal.getsignal(number)
    cancellation.check()

    with cancellation.on_signals(), lock:
        signal.raise_signal(number)
        signal.raise_signal(number)

    with pytest.raises(Interrupted):
        cancellation.check(wait_seconds=60)
    cancellation.cancel()
    assert calls.get_nowait() is True and calls.empty()
    assert signal.getsignal(number) is before


def test_a_callback_that_comes_late_still_runs_once():
    cancellation, calls = Cancellation(), []
    cancellation.cancel()
    cancellation.on_cancel(lambda: calls.append("late"))
    assert calls == ["late"]
    cancellation.cancel()
    assert calls == ["late"]
