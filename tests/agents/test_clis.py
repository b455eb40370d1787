"""Real coding CLIs, inside the sandbox, against a scripted server."""

import os

import pytest

from tests.agents.scripted import TOKENS, ScriptedModel
from tests.conftest import TOOLS

TWO_GENERATIONS = ("--generations", 2, "--population", 1, "--set", "search.polish=0")


@pytest.fixture
def model(harness):
    with ScriptedModel() as server:
        harness.env |= {
            "PATH": f"{TOOLS / 'bin'}{os.pathsep}{harness.env['PATH']}",
            "ANTHROPIC_API_KEY": "scripted-anthropic",
            "ANTHROPIC_BASE_URL": server.url,
            "OPENAI_API_KEY": "scripted-openai",
            "OPENAI_API_BASE": f"{server.url}/v1",
        }
        yield server
        server.shutdown()


def test_claude_code_drives_a_run_and_sees_its_score(harness, toy, model, tool):
    tool("claude")

    status = harness.json("start", toy, "--agent", "claude", *TWO_GENERATIONS)

    assert [each["score"] for each in harness.json("attempts")] == [101, 102]
    assert "score: 101" in str(model.requests) and "OPENAI" not in str(model.requests)
    assert status["spend"]["tokens"] == len(model.requests) * TOKENS


def test_aider_drives_a_run(harness, toy, model, tool):
    tool("aider")

    status = harness.json("start", toy, "--agent", "aider:openai/scripted", *TWO_GENERATIONS)

    assert [each["score"] for each in harness.json("attempts")] == [101, 102]
    assert status["spend"]["tokens"] == len(model.requests) * TOKENS
