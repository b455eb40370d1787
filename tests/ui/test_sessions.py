"""Sessions at work, with a real coding CLI against a scripted server."""

import json
import re

from playwright.sync_api import expect

from harness.sandbox.spec import OutputBuffer, ProcessSpec
from harness.ui.transcript import Step, conversation
from tests.agents.conftest import KEYS, model, start  # noqa: F401
from tests.agents.scripted import Run, Say
from tests.ui.conftest import drag_out, open_attempt

KEY = KEYS["ANTHROPIC"]


def test_a_clis_session_is_shown_while_it_works(harness, model, start, gate, page, serve):  # noqa: F811
    wait = Run(f"python -c '{gate.code}wait()'".replace("'127.0.0.1'", '"127.0.0.1"'))
    coloured_key = "echo $ANTHROPIC_API_KEY | grep --color=always anthropic"
    model.script = [
        Run(f"echo 'def solve(): return 7' > solution.py; harness eval; {coloured_key}"),
        wait,
        Run("echo RED HERRING | tr A-Z a-z | grep --color=always red; env"),
        wait,
        Say("Seven is larger.\n\nNothing else changed."),
    ]
    run = start("claude", "--population", 2, "--jobs", 1, wait=False)
    first = gate.arrival()
    follower = harness.spawn("logs", "--follow", 1)
    page.goto(serve(harness))

    card = page.locator("#session-1")
    expect(card).to_contain_text(
        re.compile(r"claude.*\d:\d\d · \$0.0.*1 evaluation on train: 7", re.S)
    )
    expect(card.locator("li").last).to_contain_text("Bash: python -c")
    expect(page.locator("#waiting")).to_contain_text("attempt 2")
    expect(page.locator("#lineages tbody tr").last).to_contain_text("waiting")
    for command in ("attempts", "lineages"):
        assert " waiting" in harness(command).stdout.splitlines()[-1]
    shown = harness("show", 1).stdout
    assert re.search(r"Attempt 1: running.*1 evaluation on train: 7.*> Bash: echo", shown, re.S)

    page.set_viewport_size({"width": 1000, "height": 300})
    card.get_by_role("link").click()
    talk = page.get_by_role("dialog").locator(".conversation")
    expect(talk.locator(".result").first).to_contain_text(re.compile(r"score: 7.*redacted", re.S))
    expect(talk.locator(".tool").last).to_be_in_viewport()
    talk.locator(".tool b").last.scroll_into_view_if_needed()
    drag_out(page, talk.locator(".tool b").last)
    talk.evaluate("(pane) => pane.scrollTo(0, 20)")
    selected = page.evaluate("String(getSelection())")
    harness.json("say", "Think of primes.")
    first.close()
    second = gate.arrival()

    expect(talk).to_contain_text("red herring")
    expect(talk).to_contain_text("ANTHROPIC_API_KEY=[redacted]")
    assert selected and page.evaluate("String(getSelection())") == selected
    expect(talk).to_have_js_property("scrollTop", 20)
    assert not re.search(r'"type"|31m|\[K', talk.inner_text())
    (snapshot,) = harness.scratch.glob("*/*/snapshot.json")
    assert KEY not in page.content() + snapshot.read_text() + shown

    talk.click()  # What is selected stays as it is.
    model.script.append(wait)
    second.close()
    third = gate.arrival()
    expect(talk.locator(".says")).to_contain_text("Seven is larger.")
    expect(page.get_by_role("dialog").get_by_role("heading").first).to_contain_text("scored")
    followed = follower.communicate()[0]
    assert followed.count("> Bash: ") == 4 and "    red herring" in followed and KEY not in followed
    assert "1 evaluation on train: 7]" in followed
    assert followed.splitlines()[-1] == "[attempt 1 scored 7, the best so far]"

    page.keyboard.press("j")
    page.get_by_role("radio", name="Prompt").check()
    prompt = page.get_by_role("dialog").locator(".pane:visible pre")
    expect(prompt).to_contain_text("Think of primes.")
    assert json.dumps(prompt.text_content().strip())[1:-1] in json.dumps(model.requests[-1])

    page.keyboard.press("Escape")
    harness.json("spawn", "--from", 1, "Go on from seven.")
    harness.json("spawn", "Try eleven.")
    model.script += [Say("Nothing."), Say("Eight."), wait]
    third.close()
    with gate.arrival():
        expect(open_attempt(page, 3)).to_contain_text("the conversation of attempt 1")
        run.kill()
        expect(page.locator("#notices")).to_contain_text(
            "was interrupted. To go on with it: harness resume toy-1"
        )
        expect(page.locator("#session-4")).to_contain_text("interrupted")


def test_output_that_is_no_event_stays_as_it_is():
    lines = [
        '{"type": "circle", "r": 1}',
        "10%\r\x1b[1m100%\x1b[0m",
        '{"type":"item.started","item":3}',
    ]

    assert conversation("\n".join(lines)) == [Step("output", f"{lines[0]}\n100%\n{lines[2]}")]


def test_one_stream_never_splits_a_line_of_the_other_in_the_log(tmp_path):
    spec = ProcessSpec("", {}, None, log=str(tmp_path / "log"))
    out, errors = OutputBuffer(100), OutputBuffer(100)

    for stream, data in ((out, b"a\nsec"), (errors, b"warning\n"), (out, b"ret\nha")):
        stream.log_lines(data, spec)

    assert (tmp_path / "log").read_text() == "a\nwarning\nsecret\n"
