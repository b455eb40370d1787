"""Agents that speak the Agent Client Protocol: a real CLI, and a script for the rarer cases."""

import json

from tests.agents.conftest import KEYS, MODELS, save

# It does one thing in each attempt: overspend, leak its key in two chunks, and lack a login.
SCRIPT = """\
import json, os, sys
attempt = json.load(open(os.environ["HARNESS_CONTEXT"]))["attempt"]
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def update(kind, **fields):
    params = {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}
    send(method="session/update", params=params)
for message in map(json.loads, sys.stdin):
    method, key = message.get("method"), os.environ["MY_KEY"]
    if method == "initialize":
        send(id=message["id"], result={"protocolVersion": 1})
    elif method == "session/new" and attempt == 2:
        send(id=message["id"], error={"code": -32000, "message": "Authentication required"})
    elif method == "session/new":
        send(id=message["id"], result={"sessionId": "s"})
    elif method == "session/prompt":
        open("solution.py", "w").write(f"def solve(): return {attempt + 10}\\n")
        for text in ("My key is " + key[:9], key[9:]):
            update("agent_message_chunk", content={"type": "text", "text": text})
        cost = {"amount": 0.5 if attempt == 1 else 9, "currency": "USD"}
        update("usage_update", used=100, size=1000, cost=cost)
        if attempt == 1:
            usage = {"totalTokens": 150, "inputTokens": 100, "outputTokens": 50}
            send(id=message["id"], result={"stopReason": "end_turn", "usage": usage})
"""


def test_a_real_cli_finishes_an_attempt(harness, model, start):
    status = start("gemini", agent=f"acp:gemini --acp --model {MODELS['gemini']}")

    shown = harness.json("show", 1)
    assert (shown["score"], shown["summary"]) == (101, "Raised the number.")
    assert status["spend"]["tokens"] == model.tokens and status["spend"]["usd"] > 0
    assert "score: 101" in json.dumps(model.requests[-1])
    assert KEYS["GEMINI"] not in json.dumps(shown)


def test_any_agent_is_counted_redacted_and_held_to_the_budget(harness, toy, tmp_path):
    (script := tmp_path / "agent.py").write_text(SCRIPT)
    harness.env["MY_KEY"] = "secret-0123456789"
    options = ("--set", "agents.acp.env=MY_KEY", "--set", "budget.usd=5", "--jobs", 1)

    failed = harness.json("start", toy, "--agent", f"acp:python {script}", *options, code=1)
    script.write_text(SCRIPT.replace("attempt == 2", "False"))
    ended = harness.json("resume")

    assert failed["spend"] == {"usd": 0.5, "tokens": 150}
    assert "agents.acp.env" in failed["stop_reason"]
    shown = harness.json("show", 1)
    assert shown["score"] == 11 and shown["summary"].startswith("My key is ")
    assert "secret-01" not in json.dumps(shown)
    assert "budget.usd" in ended["stop_reason"] and ended["best"]["score"] == 12


def test_a_built_in_cli_gets_no_key_beside_its_login(harness, toy):
    save(harness, ".local/share/opencode/auth.json", {"anthropic": {"access": "made-up-login"}})
    (fake := toy.write("../bin/opencode", "#!/bin/sh\nenv > given.txt\n")).chmod(0o755)
    env = {"ANTHROPIC_API_KEY": KEYS["ANTHROPIC"], "TEAM": "search"}
    options = ("--set", f"agents.acp.env={list(env)}", "--set", "budget.attempts=1")

    harness("start", toy, "--agent", f"acp:{fake.resolve()} acp", *options, env=env)

    given = harness.json("show", 1)["diff"]
    assert "TEAM=search" in given and "ANTHROPIC_API_KEY" not in given
