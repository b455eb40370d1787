import http.client
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.conftest import ROOT
from tests.ui.conftest import MARKUP, open_attempt


def fetch(url, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    connection.request(method, path, body, form | headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


@pytest.fixture(params=["dashboard", "report"])
def opened(request, eventful, page, serve, tmp_path):
    if request.param == "dashboard":
        page.goto(serve(eventful))
    else:
        eventful.json("report", "--to", tmp_path / "run.html")
        page.goto((tmp_path / "run.html").as_uri())
    return page


def test_the_page_shows_the_run_and_hostile_text_stays_text(opened):
    page, detail = opened, opened.get_by_role("dialog")
    expect(page.locator("#figures")).to_contain_text(
        re.compile(r"Best on validation\s+39.*at least \$", re.S)
    )
    expect(page.locator("#notices")).to_contain_text("harness verify lively")
    expect(page.locator("#splits")).to_contain_text(re.compile(r"best\s+40\s+39\s+-1\s+37\s+-3"))
    expect(page.locator("#agents")).to_contain_text("cost unknown")
    for axis in ("Time", "Dollars", "Attempts"):
        page.get_by_role("radio", name=axis).check()
        chart = page.get_by_role("img", name=f"Best score against {axis}")
        expect(chart).to_be_visible()
        expect(chart.locator(".benchmark path")).to_have_count(1)

    chart.locator("[data-attempt='4']").click()

    expect(detail.get_by_role("heading").first).to_contain_text("Attempt 4")
    expect(detail.locator("img")).to_have_js_property("naturalWidth", 40)
    for tab in ("Diff", "Prompt", "Transcript", "Verdict"):
        detail.get_by_role("radio", name=tab).check()
        expect(detail.locator(".pane:visible")).to_contain_text("hacked=1")
    page.keyboard.press("k")
    expect(detail.locator("pre.notice")).to_contain_text(MARKUP)
    expect(detail).to_contain_text("It failed on the train split.")
    assert page.evaluate("window.hacked") is None
    assert page.locator("script").count() == 1 and page.locator("[onerror]").count() == 0
    assert not re.search("[\x1b\x9b\u202e]", page.content())


def test_the_page_works_by_keyboard_and_in_the_dark(opened):
    page, detail = opened, opened.get_by_role("dialog")

    def ground():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reached {selector}")

    light = ground()
    page.emulate_media(color_scheme="dark")
    assert ground() != light
    tab_to("#theme")
    page.keyboard.press("Enter")
    assert ground() == light

    tab_to("#lineages a")
    page.keyboard.press("Enter")
    expect(detail).to_contain_text("Attempt 1")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("j")
    expect(detail.locator(".diff:visible")).to_contain_text("+def solve(): return 20")
    page.keyboard.press("Escape")
    expect(detail).to_be_hidden()
    expect(page.locator("#lineages a").first).to_be_focused()

    tab_to("#go input")
    page.keyboard.type("99\n")
    expect(page.get_by_role("status")).to_contain_text("attempt 99")


def test_a_live_run_is_followed_and_steered(harness, toy, gated, page, serve):
    settings = "--set", "agents.gated.tty=true", "--set", "objective.record=true"
    run = harness.spawn("start", toy, "--jobs", 1, *settings)
    harness.read_until(run, "attempt 3 started")
    lineage = harness.json("lineages")[1]["lineage"]  # Pruning the other would cancel attempt 4.
    page.goto(serve(harness))
    expect(page.locator("#figures")).to_contain_text(re.compile(r"1 running\s+1 waiting"))
    expect(page.locator("#session-3 li")).to_have_text(["Thinking at a terminal"])

    words, said = page.get_by_label("Words for every later prompt"), page.locator("#said p")
    words.press_sequentially("Think\n<b>big</b>")
    page.get_by_role("button", name="Say").dblclick()
    expect(said).to_have_text(["Think\n<b>big</b>"])
    words.fill("Half a thought")
    (button := page.get_by_role("button", name=f"Prune {lineage}")).hover()
    place = button.bounding_box()
    harness.json("say", "Think\nsmall")  # It makes the page above the button longer.
    expect(said).to_have_count(2)
    assert button.bounding_box() == pytest.approx(place, abs=1)
    expect(words).to_have_value("Half a thought")
    expect(words).to_be_focused()

    button.dblclick()
    expect(page.locator("#lineages")).to_contain_text("the user pruned it")
    expect(page.get_by_role("button", name=f"Revive {lineage}")).to_be_focused()
    page.get_by_role("button", name="Withdraw").last.click()
    expect(page.locator("#said .withdrawn")).to_contain_text("small")
    page.get_by_label("Idea for one attempt").fill("Count by twos.")
    page.get_by_label("From attempts").fill("1")
    page.get_by_label("Operator").select_option("simplify")
    page.get_by_label("From attempts").press("Control+Enter")
    expect(page.locator("#said .said").last).to_contain_text(re.compile(r"twos.\s*attempt 5"))
    page.on("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("stopping")
    gated()

    expect(page.locator("#figures .lead strong")).to_have_text("30")
    run.communicate()
    expect(page.get_by_role("heading", level=1)).to_contain_text("stopped")
    expect(page.locator("#notices")).to_contain_text(
        "was stopped by harness stop. To go on with it: harness resume"
    )
    (harness.cwd / "mine").mkdir()
    (harness.cwd / "mine/solution.py").write_text("def solve(): return 7\n")
    harness.json("submit", "--workspace", "mine")
    harness("resume", "--generations", 2)
    spawned = harness.json("show", "5")
    assert spawned["parents"] == [1] and "Count by twos." in spawned["prompt"]
    assert spawned["operator"] == "simplify"
    prompt = harness.json("show", "4")["prompt"]
    assert prompt.count("<b>big</b>") == 1 and "Think\nsmall" not in prompt

    expect(submitted := open_attempt(page, 6)).to_contain_text("From outside: Its author")
    with page.expect_download() as download:
        submitted.get_by_role("link", name="answer.json").click()
    assert download.value.suggested_filename == "answer.json"
    assert Path(download.value.path()).read_text().strip() == "7"

    server, alert = harness.processes[2], page.locator("#offline")
    server.send_signal(signal.SIGSTOP)
    expect(alert).to_contain_text("slow to answer")
    expect(alert).to_be_in_viewport()
    server.kill()
    server.wait()
    expect(alert).to_contain_text("has gone")
    serve(harness, "--port", urlsplit(page.url).port)
    expect(alert).to_contain_text("was restarted")


def test_the_grid_and_the_front_lead_to_their_attempts(harness, toy, page):
    toy.evaluate("""
        score, cost = candidate.call("solution.py:solve")
        return {"score": score, "cost": cost, "odd": score % 2}
    """)
    toy.write("seed/solution.py", "def solve(): return 1, 5\n")
    toy.write(
        "problem.yaml",
        """
        objective: {direction: maximize, pareto: {cost: minimize}}
        search: {policy: archive, features: [cost, odd], bins: 2, polish: 0}
        budget: {attempts: 3}
        """,
    )
    done = harness(
        "start", toy, "--agent", toy.agent("answer([(9, 8), (4, 2), (3, 7)][attempt - 1])")
    )

    assert "2 attempts on the Pareto front: 1, 2" in done.stdout
    assert re.findall(r"scored +(\d) +(\d)", harness("attempts", "--pareto").stdout) == [
        ("9", "8"),
        ("4", "2"),
    ]
    page.goto("file://" + harness.json("report")["path"])
    expect(page.locator("#front .marks circle")).to_have_count(2)
    cells = page.locator("#grid td")
    expect(cells).to_have_text(
        [re.compile(each) for each in (r"^\s*$", "9attempt 1", "4attempt 2", r"^\s*$")]
    )
    cells.get_by_role("link").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Attempt 1")


def test_a_long_run_opens_with_an_excerpt_that_holds_the_best(harness, page, serve):
    script = "import pathlib, benchmarks.long_run as it; it.write_run(pathlib.Path(), 240)"
    variables = harness.env | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", script], cwd=harness.cwd, env=variables, check=True)
    best, lineages = harness.json("status")["best"]["attempt"], harness.json("lineages")

    page.goto(serve(harness))

    expect(page.locator("#lineages tbody tr")).to_have_count(100)
    expect(page.locator("#lineages .winner")).to_have_attribute("href", f"#attempt-{best}")
    expect(page.locator("#list-Best tbody tr")).to_have_count(100)
    alive = sum(each["state"] == "alive" for each in lineages)
    assert page.locator("#lineages .badge").all_inner_texts()[:alive] == ["alive"] * alive
    assert page.locator("#lineages .lane div").evaluate_all(
        """lanes => lanes.every((lane) => [...lane.querySelectorAll("a")].every(
            (dot, at, all) => !at || dot.offsetLeft >= all[at - 1].offsetLeft + dot.offsetWidth))"""
    )
    html = Path(harness.json("report")["path"]).read_text()
    linked = set(re.findall(r'(?:href="#attempt-|data-attempt=")(\d+)', html))
    assert len(linked) > 100 and linked <= set(re.findall(r'id="panel-attempt-(\d+)', html))
    page.locator("#lineages").get_by_role("button", name="Show all").click()
    expect(page.locator("#lineages tbody tr")).to_have_count(len(lineages))
    expect(page.locator("#list-Best tbody tr")).to_have_count(241)


def test_nothing_is_served_without_the_token_or_under_another_name(eventful, serve):
    url = serve(eventful)
    token = urlsplit(url).query

    assert urlsplit(url).hostname == "127.0.0.1"
    for path in ("/", "/attempts/1"):
        assert fetch(url, f"{path}?{token}")[0] == 200
        assert fetch(url, f"{path}?{token}", Host="localhost:1")[0] == 200
        assert fetch(url, f"{path}?{token}", Host="rebound.example")[0] == 400
        for query in ("", "?token=", "?token=%C3%A9", f"?{token}x", "?ticket="):
            assert fetch(url, path + query)[0] == 403
    assert fetch(url, "/steer", "POST", "action=say&text=hello")[0] == 403
    status, words = fetch(url, f"/steer?{token}", "POST", "action=prune&subject=none")
    assert status == 400 and "there is no lineage none" in words
    assert "hello" not in eventful("logs").stdout


def test_the_browser_is_given_an_address_that_works_once(eventful, tmp_path, eventually):
    told = tmp_path / "told"
    server = eventful.spawn("ui", "--open", env={"BROWSER": f"sh -c 'echo \"$0\" > {told}' %s"})
    try:
        url = eventually(lambda: told.exists() and told.read_text().strip())
        assert "token" not in url
        assert [fetch(url, f"/?{urlsplit(url).query}")[0] for _ in range(2)] == [302, 403]
    finally:
        server.kill()


def test_a_port_in_use_is_named(eventful):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = eventful("ui", "--port", port := taken.getsockname()[1])
    assert done.returncode == 2 and f"--port {port}" in done.stderr
