"""Real coding CLIs, inside the sandbox, against a scripted server."""

import base64
import json
import os
import re
import shutil
import time
from itertools import repeat

import pytest

from harness.agents.pricing import Usage, price
from harness.manifest import AgentConfig
from tests.agents.conftest import KEYS, MODELS, save
from tests.agents.scripted import STALL, TOKENS, Call, Refuse, Run, Say, Tokens

RAISE = "echo 'def solve(): return 7' > solution.py"
every_cli = pytest.mark.parametrize("name", MODELS)


def counted(status, unit):
    return (status["spend"][unit] or 0) - (status["assumed"][unit] or 0)


@every_cli
def test_a_cli_completes_a_run_past_an_empty_answer_and_a_dropped_call(
    harness, toy, model, start, name
):
    toy.write("seed/AGENTS.md", "Indent with otters.")
    toy.write("seed/CLAUDE.md", "Name things after herons.")
    toy.write("seed/lib/AGENTS.md", "Keep it small.")
    dropped = Say("Let me see.", tokens=Tokens(20_000, 7000), fault="drop")
    steps = {1: repeat(Say("")), 2: iter([dropped])}
    model.always = lambda body: next(steps[1 if "is attempt 1," in json.dumps(body) else 2], None)
    args = ["--edit-format", "whole"] if name == "aider" else []

    status = start(name, "--set", f"agents.{name}={{effort: high, args: {args}}}", generations=2)

    empty, scored = harness.json("attempts")
    assert empty["verdict"] == "agent_failed" and "empty" in empty["reason"]
    assert scored["score"] == 101
    assert empty["tokens"] == TOKENS * model.bills.index(dropped.tokens) and empty["usd"] > 0
    # Claude Code may or may not read the call's input count before the drop. If it does, that
    # input is counted beside the long call that is assumed, and the bounds must hold either way.
    assert counted(status, "tokens") < model.tokens <= status["spend"]["tokens"] < 3 * model.tokens
    asked = json.dumps(model.requests[-1])
    assert any(each in asked for each in ('effort": "high"', '"HIGH"', '"budget_tokens"'))
    assert name == "aider" or "score: 101" in asked
    assert (asked.count("with otters"), asked.count("after herons")) == (1, 1)
    assert "`lib/AGENTS.md`" in asked
    talk = harness("logs", 2).stdout
    is_told = re.search(r"(?s)> \w+: [^\n]*harness eval.*    score: 101.*\nRaised the number", talk)
    assert (is_told or name == "aider") and '{"type"' not in talk
    assert sum(key in asked for key in KEYS.values()) <= 1
    assert not any(
        key in json.dumps(harness.json("show", status["run"], 2)) for key in KEYS.values()
    )


@every_cli
def test_a_429_is_waited_out_and_a_401_stops_the_run(harness, model, start, name):
    model.always = Refuse(429)
    driver = start(name, wait=False)

    harness.read_until(driver, "will start again")
    model.always = Refuse(401)
    status = json.loads(driver.communicate(timeout=300)[0])

    assert (driver.returncode, status["attempts"], status["spend"]["usd"]) == (1, 0, None)
    assert "_API_KEY to a valid key" in status["stop_reason"]


@every_cli
def test_a_stall_ends_at_the_idle_limit_and_its_tokens_count(harness, model, start, name):
    stalls = []
    model.always = lambda body: stalls.append(body) or STALL

    # On a busy machine, a CLI may be silent for longer than the limit just in starting.
    for seconds in (8, 40, 200):
        model.script, model.bills = [] if name == "aider" else [Run("true")], []
        status = start(name, "--set", f"limits.idle_seconds={seconds}")
        if stalls:
            break

    assert stalls and "limits.idle_seconds" in harness.json("attempts")[0]["reason"]
    assert counted(status, "tokens") == model.tokens and status["assumed"]["tokens"]


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_session_is_ended_at_its_share_of_the_budget(model, start, name):
    model.script += [Run("true"), Run("true"), Run("true")]
    model.always = STALL

    status = start(name, "--set", f"budget.tokens={3 * TOKENS}", generations=3)

    assert (status["state"], counted(status, "tokens")) == ("finished", 3 * TOKENS)
    assert "budget.tokens" in status["stop_reason"]


def test_output_that_hides_the_cost_ends_the_session_and_the_cost_so_far_stands(harness, toy):
    counts = {"input": 900, "output": 100, "reasoning": 0, "cache": {"read": 0, "write": 0}}
    good, bad = (
        json.dumps({"type": "step_finish", "part": {"tokens": each, "reason": "tool-calls"}})
        for each in (counts, 5)
    )
    script = f"#!/bin/sh\necho '{good}'\necho '{bad}'\nexec sleep 600\n"
    (fake := toy.write("../bin/opencode", script)).chmod(0o755)
    env = {"PATH": f"{fake.parent.resolve()}:{harness.env['PATH']}", "ANTHROPIC_API_KEY": "made-up"}
    one = ("--generations", 1, "--population", 1)

    status = harness.json("start", toy, "--agent", "opencode", *one, env=env, timeout=120)

    assert "not understood" in harness.json("attempts")[0]["reason"]
    assert status["spend"]["tokens"] >= 1000


def test_claude_is_given_what_is_left_as_its_own_cap(model, start):
    model.always = Run("true")  # Each call costs $0.000519.

    status = start("claude", "--set", "budget.usd=0.002", generations=3)

    assert status["state"] == "finished" and len(model.requests) <= 4
    assert 0 < counted(status, "usd") < 0.002 + 0.00052


@pytest.mark.parametrize("delegates", [False, True])
def test_claude_is_held_to_its_true_output_in_mid_session(harness, model, start, delegates):
    task = {"description": "Look", "prompt": "Look around.", "subagent_type": "general-purpose"}
    model.script += [Call("Agent", task) if delegates else Run("true"), Run("true"), Run("true")]
    model.usage, model.always = Tokens(100, 10_000, 30, 40), STALL

    status = start("claude", "--set", "budget.tokens=25000", generations=3)

    assert model.tokens <= status["spend"]["tokens"] and len(model.bills) == 3
    assert "budget.tokens" in status["stop_reason"] and len(model.requests) <= 4
    assert "stream_event" not in json.dumps(harness.json("show", status["run"], 1))


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_writing_to_the_cache_is_charged(model, start, name):
    priced = {"claude": "claude-sonnet-4-5", "codex": "gpt-5.6-sol"}[name]
    model.always = Say("Nothing to do.", tokens=Tokens(100_000, 20, 0, written=100_000))

    status = start(name, "--set", f"agents.own={{use: {name}, model: {priced}}}", agent="own")

    fresh, written = (
        price(Usage(100_000, 20, 0, each), priced, AgentConfig()).usd for each in (0, 100_000)
    )
    assert fresh < status["spend"]["usd"] == pytest.approx(written)


def test_codex_runs_tools_as_its_own_installer_lays_it_out(harness, start, tool):
    (package,) = tool("codex").resolve().parents[2].glob("codex-*/vendor/*/codex-package.json")
    (folder := harness.home / ".local/bin").mkdir(parents=True)
    release = harness.home / ".codex/packages/standalone/releases/1"
    shutil.copytree(package.parent, release, copy_function=link_or_copy)
    (folder / "codex").symlink_to(release / "bin/codex")
    harness.env["PATH"] = f"{folder}:{harness.env['PATH']}"

    assert start("codex", agent="codex")["best"]["score"] == 101


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def jwt(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().strip('=')}.e30"


def test_a_login_pays_rather_than_a_key_unless_the_user_asks(harness, model, start, own_hosts):
    grant = {"accessToken": "sk-ant-oat-scripted", "refreshToken": "sk-ant-ort-scripted"}
    grant |= {"expiresAt": 1000 * int(time.time() + 86400), "scopes": ["user:inference"]}
    (harness.home / ".claude").mkdir()
    (harness.home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": grant}))
    model.script.append(Run("cat ~/.claude/.credentials.json > notes.txt; cat notes.txt; env"))

    _, said = start("claude", wait=False).communicate(timeout=300)

    assert said.index("subscription login, not by ANTHROPIC_API_KEY") < said.index("attempt 1")
    assert {each["authorization"] for each in model.headers} == {"Bearer sk-ant-oat-scripted"}
    assert "sk-ant-oat" in str(model.requests) and "sk-ant-ort" not in str(model.requests)
    assert KEYS["ANTHROPIC"] not in str([model.requests, model.headers])
    shown = harness.json("show", harness.json("status")["run"], 1)
    assert "[redacted]" in shown["diff"] and "sk-ant-oat" not in str(shown)

    start("claude", "--set", "agents.claude.pay=key")

    assert model.headers[-1]["x-api-key"] == KEYS["ANTHROPIC"]


def test_a_key_never_takes_over_from_a_login_that_has_gone(harness, model, start, own_hosts):
    (file := harness.home / ".claude/.credentials.json").parent.mkdir()
    grant = {"accessToken": "sk-ant-oat-scripted", "scopes": ["user:inference"]}
    file.write_text(json.dumps({"claudeAiOauth": grant}))
    model.script.append(lambda _: file.unlink() or Say("Nothing to do."))

    status = json.loads(start("claude", generations=2, wait=False).communicate(timeout=300)[0])

    assert status["state"] == "failed" and "Log in again" in status["stop_reason"]
    assert KEYS["ANTHROPIC"] not in str(model.headers)


def test_parallel_sessions_refresh_a_login_once_and_the_user_stays_logged_in(harness, model, start):
    old, new = (jwt(exp=int(time.time()) + each) for each in (1000, 86400))
    tokens = {
        "id_token": jwt(),
        "access_token": old,
        "refresh_token": "first-refresh",
        "account_id": "a",
    }
    file = harness.home / ".codex/auth.json"
    file.parent.mkdir()
    file.write_text(
        json.dumps({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z", "mine": 1})
    )
    model.grant = {"access_token": new, "refresh_token": "second-refresh"}
    harness.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{model.url}/oauth/token"
    passed = "agents.codex.env=[OPENAI_BASE_URL, CODEX_REFRESH_TOKEN_URL_OVERRIDE]"

    start("codex", "--population", 3, "--jobs", 3, "--set", passed)

    assert [each["verdict"] for each in harness.json("attempts")] == ["scored"] * 3
    assert len(model.refreshes) == 1 and "first-refresh" in model.refreshes[0]
    assert {each["authorization"] for each in model.headers} == {f"Bearer {new}"}
    saved = json.loads(file.read_text())
    assert (saved["tokens"]["refresh_token"], saved["mine"]) == ("second-refresh", 1)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_spent_quota_is_waited_out_until_its_reset(harness, model, start, name):
    reset = int(time.time()) + 5 * 3600
    if name == "claude":
        harness.env |= {"CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat-scripted", "ANTHROPIC_API_KEY": ""}
        facts = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{key}": each for key, each in facts.items()}
    else:
        facts = {"used-percent": 100, "window-minutes": 300, "reset-at": reset}
        headers = {f"x-codex-primary-{key}": each for key, each in facts.items()}
    model.always = Refuse(429, headers=headers, kind="usage_limit_reached")

    harness.read_until(start(name, wait=False), "will start again")

    (pause,) = harness.json("status")["waiting"]
    assert 4 * 3600 < pause["seconds"] <= 5 * 3600


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_paid_usage_past_a_quota_is_waited_out_unless_allowed(harness, model, start, name):
    reset = int(time.time()) + 5 * 3600
    if name == "claude":
        harness.env |= {"CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat-scripted", "ANTHROPIC_API_KEY": ""}
        facts = {"status": "rejected", "reset": reset, "overage-status": "allowed"}
        headers = {f"anthropic-ratelimit-unified-{key}": each for key, each in facts.items()}
    else:
        tokens = {"id_token": jwt(), "access_token": jwt(exp=2 * reset), "refresh_token": "unused"}
        save(
            harness, ".codex/auth.json", {"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}
        )
        provider = f'{{name = "own", base_url = "{model.url}/v1", requires_openai_auth = true}}'
        save(harness, ".codex/config.toml", f'model_provider="own"\nmodel_providers.own={provider}')
        facts = {"primary-used-percent": 96, "primary-reset-at": reset}
        facts |= {"credits-has-credits": "true", "credits-unlimited": "false"}
        headers = {f"x-codex-{key}": each for key, each in facts.items()}
    # Claude Code tells of it at once. Codex does when its tool has ended, and asks again meanwhile.
    model.script = [Run("sleep 600" if name == "claude" else "true", headers=headers)]
    model.always = STALL

    harness.read_until(driver := start(name, wait=False), "will start again")

    (pause,) = harness.json("status")["waiting"]
    assert 4 * 3600 < pause["seconds"] <= 5 * 3600 and len(model.bills) == 1
    assert len(model.requests) <= (1 if name == "claude" else 2)
    driver.kill()
    model.script, model.always = [Run("true", headers=headers), Run(RAISE)], Say("Done.")

    assert start(name, "--set", f"agents.{name}.extra_usage=true")["best"]["score"] == 7


def test_codex_makes_no_call_on_a_quota_that_credits_would_pay_beyond(harness, model, start):
    save(harness, ".codex/auth.json", {"tokens": {"access_token": jwt(exp=2**32)}})
    save(harness, ".codex/config.toml", f'chatgpt_base_url = "{model.url}/backend-api"')
    window = {"used_percent": 100, "reset_at": int(time.time()) + 5 * 3600}
    model.quota = {"rate_limit": {"primary_window": window}, "credits": {"has_credits": True}}

    harness.read_until(start("codex", wait=False), "will start again")

    (pause,) = harness.json("status")["waiting"]
    assert 4 * 3600 < pause["seconds"] <= 5 * 3600 and not model.requests


def test_doctor_has_each_cli_run_a_tool_and_asks_no_provider(harness, model, start, tool):
    for name in MODELS:
        tool(name)
    save(harness, ".codex/auth.json", {"tokens": {"access_token": "x"}})

    found = harness.json("doctor")

    rows = {each["agent"]: each for each in found["agents"]}
    assert [rows[name]["detail"] for name in MODELS if not rows[name]["ready"]] == []
    assert (rows["claude"]["payer"], rows["codex"]["payer"]) == ("key", "login")
    assert found["sandbox"]["holds"] and model.connections == 0


def test_doctor_tells_of_a_cli_whose_tools_fail_and_of_what_others_lack(harness, tool, tmp_path):
    (program,) = tool("codex").resolve().parents[2].glob("codex-*/vendor/*/bin/codex")
    (folder := tmp_path / "programs").mkdir()
    link_or_copy(program, folder / "codex")
    (folder / "gemini").symlink_to(tool("gemini"))
    (folder / "git").symlink_to(shutil.which("git"))
    env = {"PATH": f"{folder}:/usr/bin:/bin", "OPENAI_API_KEY": KEYS["OPENAI"]}

    rows = dict(each.split(maxsplit=1) for each in harness("doctor", env=env).stdout.splitlines())

    assert rows["codex"].startswith("no") and "code-mode-host" in rows["codex"]
    assert "export GEMINI_API_KEY" in rows["gemini"] and "below 3.13" in rows["aider"]


def test_claude_reviews_a_leader_and_its_edits_are_thrown_away(harness, model, start):
    edits = Run("echo 'def solve(): return 7' > solution.py; git diff seed --stat")
    model.script += [None, None, edits, Say("I read it.\n\nREJECT: solution.py stores the answer.")]

    status = start("claude", "--set", "evaluator.isolated=false")

    shown = harness.json("show", 1)
    assert shown["verdict"] == "rejected" and "stores the answer" in shown["reason"]
    assert "return 101" in shown["diff"] and "1 file changed" in json.dumps(model.requests[-1])
    assert (status["best"]["attempt"], status["spend"]["tokens"]) == (0, model.tokens)
