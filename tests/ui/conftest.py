import json
import shutil
import time

import pexpect
import pyte
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import BIN, Harness, Toy

MARKUP = '"></template></pre></title><script>window.hacked=1</script><img src=x onerror=hacked=1>'
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e"
FORMULA = "=HYPERLINK(A1)"
HOSTILE = f"{FORMULA} {MARKUP} [bold red]{ESCAPES}{{{{7*7}}}}"
PICTURE = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40" onload="top.hacked=1">'
    '<script>top.hacked=1</script><circle r="30"/></svg>'
)


@pytest.fixture(scope="session")
def eventful(tmp_path_factory):
    """A finished run with three splits, groups, two agents, a crash, and hostile text everywhere.

    Attempt N scores 10 N on train, 1 less on validation and 3 less on the holdout; 3 crashes.
    """
    folder = tmp_path_factory.mktemp("eventful")
    harness, toy = Harness(folder), Toy(folder / "toy")
    toy.evaluate(f"""
        gap = dict(train=0, validation=1, holdout=3)[task.split]
        score = candidate.call("solution.py:solve") - gap
        task.note({HOSTILE!r})
        task.artifact({"../" + HOSTILE + ".svg"!r}, {PICTURE!r})
        hostile = {dict.fromkeys([HOSTILE, f"group/{HOSTILE}"], -1)!r}
        return {{"score": score, "group/small": score + 2, **hostile}}
    """)
    body = f"""
        answer(f"{{10 * attempt}}  # " + {MARKUP + ESCAPES!r})
        if attempt == 3:
            answer({f"exec({f'raise ValueError({HOSTILE!r})'!r})"!r})
        print({HOSTILE!r})
        report(summary={HOSTILE!r}, usd=USD)
    """
    agents = {
        name: {"shell": toy.agent(body.replace("USD", usd), name).removeprefix("shell:")}
        for name, usd in (("priced", "0.5"), ("silent", "None"))
    }
    manifest = {
        "objective": {"direction": "maximize", "benchmark": 30},
        "evaluator": {"splits": ["train", "validation", "holdout"]},
        "search": {"population": 2, "survivors": 1, "polish": 0, "prune_below": None},
        "budget": {"generations": 2},
        "agents": agents,
    }
    toy.write("problem.yaml", json.dumps(manifest))
    done = harness("start", toy, "--name", "lively", "--agent", "priced", "--agent", "silent")
    assert done.returncode == 0, done.stderr
    harness.started = done
    return harness


@pytest.fixture
def gated(toy):
    """An agent whose sessions, from attempt 3 on, wait until the gate is opened."""
    gate = toy.folder.parent / "gate"
    gate.mkdir()
    command = toy.agent(f"""
        print("\\x1b[32mThinking\\x1b[0m at", "a terminal" if os.isatty(1) else "a pipe")
        while attempt > 2 and not os.path.exists({str(gate / "open")!r}):
            time.sleep(0.05)
        answer(10 * attempt)
    """)
    manifest = {
        "objective": {"direction": "maximize"},
        "budget": {"usd": None},  # Or its sessions would begin one at a time.
        "search": {"population": 2, "polish": 0, "agents": ["gated"]},
        "agents": {"gated": {"shell": command.removeprefix("shell:"), "read": [str(gate)]}},
    }
    toy.write("problem.yaml", json.dumps(manifest))
    return (gate / "open").touch


def open_attempt(page, number):
    """Gives the tab that is shown."""
    page.evaluate(f"location.hash = 'attempt-{number}'")
    return page.locator(f"#the-attempt-{number} .pane:visible")


def drag_out(page, element):
    """Selects with the mouse, from the element's middle to the left edge of the window."""
    box = element.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(box["x"], y, steps=2)
    page.mouse.move(5, y, steps=2)
    page.mouse.up()


class Terminal:
    """The command on a terminal, with what a person would see there."""

    def __init__(self, harness, *arguments, env=None, rows=30, columns=100):
        self.screen, self.raw = pyte.Screen(columns, rows), ""
        self._stream = pyte.Stream(self.screen)
        self.process = pexpect.spawn(
            str(BIN / "harness"),
            list(map(str, arguments)),
            cwd=harness.cwd,
            env=harness.env | {"TERM": "xterm-256color"} | (env or {}),
            dimensions=(rows, columns),
            encoding="utf-8",
        )

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def wait_for(self, *words):
        deadline = time.monotonic() + 300  # The spinner keeps any read from timing out.
        while not all(each in self.text for each in words):
            assert time.monotonic() < deadline, self.text
            assert self._read(), f"it ended without showing {words}:\n{self.text}"

    def finish(self):
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        try:
            data = self.process.read_nonblocking(65536, timeout=120)
        except pexpect.EOF:
            return False
        self.raw += data
        self._stream.feed(data)
        return True


@pytest.fixture
def terminal():
    opened = []
    yield lambda *arguments, **options: opened.append(Terminal(*arguments, **options)) or opened[-1]
    for each in opened:
        each.process.close(force=True)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """It fails the test if a script breaks, or if anything is asked of another origin."""
    page, errors, urls = browser.new_page(), [], []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    origin = "/".join(page.url.split("/")[:3]) + "/"
    page.close()
    assert not errors
    assert [each for each in urls if not each.startswith((origin, "data:"))] == []


@pytest.fixture
def serve():
    servers = []

    def start(harness, *arguments):
        servers.append(server := harness.spawn("ui", "--json", *arguments))
        return json.loads(server.stdout.readline() or pytest.fail(server.stderr.read()))["url"]

    yield start
    for each in servers:
        each.kill()
        each.wait()
