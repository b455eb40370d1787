import select
import socket

import pytest

from benchmarks import postgres


@pytest.fixture(scope="session")
def server():
    pytest.importorskip("psycopg")
    if not postgres.programs():
        pytest.skip("PostgreSQL is not installed")
    with postgres.running() as running:
        yield running


@pytest.fixture
def database(server, harness):
    """Every command of `harness` uses a new PostgreSQL database."""
    harness.env["HARNESS_DB"] = server.new_database()
    return harness.env["HARNESS_DB"]


@pytest.fixture(params=["sqlite", "postgres"])
def either_database(request):
    return request.getfixturevalue("database") if request.param == "postgres" else None


class Gate:
    """Code that calls `wait()` stays there until the test lets it pass, or it is ended."""

    def __init__(self, listener):
        self._listener = listener
        port = listener.getsockname()[1]
        self.code = (
            f"def wait(): import socket; socket.create_connection(('127.0.0.1', {port})).recv(1)\n"
        )

    def arrival(self):
        """Closing it lets that one pass."""
        return self._listener.accept()[0]

    def is_empty(self):
        return not select.select([self._listener], [], [], 0)[0]


@pytest.fixture
def gate():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(200)
        yield Gate(listener)


@pytest.fixture
def one_attempt():
    return ("--generations", 1, "--population", 1)


@pytest.fixture
def pausing(toy, gate):
    """An agent that edits, reports a cost and waits. Its restart takes up those edits."""
    return toy.agent(
        gate.code
        + """
report(usd=0.25)
if os.path.exists(".harness/interrupted/solution.py"):
    os.system("cat .harness/interrupted/solution.py > solution.py")
    sys.exit()
answer(7)
wait()
"""
    )
