"""The `api` agent, against a scripted server."""

import json
import signal
import socket

import pytest

from harness.model import Report, SessionResult, Spend
from harness.search.state import Accounts
from tests.agents.scripted import CACHED, INPUT, OUTPUT, STALL, TOKENS, Refuse, Say, Tokens, program

KEY = "scripted-key-0123456789"
DEAR = {"input": 0, "output": 100}


def billed(model):
    return sum(each.output for each in model.bills) * DEAR["output"] / 1e6


def serial(generations):
    return "--generations", generations, "--population", 1, "--set", "search.polish=0"


@pytest.fixture
def api(harness, toy, model):
    harness.env |= {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": KEY}

    def start(*script, generations=1, code=0, options=(), **config):
        model.script += script
        keys = {"use": "api", "model": "tiny"} | config
        toy.write("problem.yaml", f"objective: {{direction: maximize}}\nagents: {{m: {keys}}}")
        return harness.json("start", toy, "--agent", "m", *serial(generations), *options, code=code)

    return start


@pytest.mark.parametrize("name", ["tiny:7b", "anthropic/claude-sonnet-4-5"])
def test_two_variables_select_chat_completions_there(harness, toy, model, api, name):
    status = harness.json("start", toy, "--agent", f"api:{name}", *serial(3))

    assert [each["score"] for each in harness.json("attempts")] == [101, 102, 103]
    assert model.paths == ["/v1/chat/completions"] * 3 and model.connections == 1
    assert (model.requests[0]["model"], model.headers[0]["authorization"]) == (
        name,
        f"Bearer {KEY}",
    )
    assert "def solve(): return 102" in model.requests[2]["messages"][0]["content"]
    assert status["spend"]["tokens"] == model.tokens
    assert (status["spend"]["usd"] is None) == (name == "tiny:7b")


@pytest.mark.parametrize(
    ("name", "variables", "path"),
    [
        ("claude-sonnet-4-5", ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"), "/v1/messages"),
        ("gemini-2.5-pro", ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"), "Content?alt=sse"),
    ],
)
def test_other_providers_count_cached_and_reasoning_tokens(
    harness, toy, model, name, variables, path
):
    env = dict(zip(variables, [KEY, model.url]))

    status = harness.json("start", toy, "--agent", f"api:{name}", *serial(1), env=env)

    assert model.paths[0].endswith(path) and KEY in model.headers[0].values()
    assert (status["best"]["score"], status["spend"]["tokens"]) == (101, TOKENS)
    assert status["spend"]["usd"] > 0


def test_a_manifests_server_gets_no_key_unasked_and_its_price_is_used(api, model):
    status = api(base_url=f"{model.url}/v1", price={"input": 2, "output": 10, "cached": 1})

    assert "authorization" not in model.headers[0]
    assert status["spend"]["usd"] == pytest.approx(
        (2 * (INPUT - CACHED) + CACHED + 10 * OUTPUT) / 1e6
    )


def test_a_patch_that_matches_nothing_gets_one_repair_and_the_model_is_told(harness, api, model):
    miss = Say("<<<<<<< SEARCH\nreturn 77\n=======\nreturn 5\n>>>>>>> REPLACE")

    status = api(miss, miss, miss, Say(program(9)), generations=2)

    first, second = harness.json("attempts")
    assert (first["verdict"], second["score"]) == ("unchanged", 9)
    assert "matches nothing" in first["reason"]
    assert "matches nothing" in model.requests[1]["messages"][2]["content"]
    assert "matches nothing" in model.requests[2]["messages"][0]["content"]
    assert status["spend"]["tokens"] == 4 * TOKENS


def test_useless_answers_never_end_a_run_and_warm_the_model_up(api, model):
    model.always = Say("I would be glad to help! \ud83d \0")

    assert api(generations=4)["state"] == "finished"

    assert [each["temperature"] for each in model.requests[::2]] == [0.7, 0.8, 0.9, 1.0]


def test_empty_and_cut_off_answers_are_named_and_three_stop_the_run(harness, api):
    cut = Say("```python\ndef solve():\n    return 12", cut=True)

    status = api(Say(""), Say("<think>Let me", cut=True), cut, cut, generations=5, code=1)

    attempts = harness.json("attempts")
    assert [each["verdict"] for each in attempts] == ["agent_failed"] * 3
    for each, words in zip(attempts, ["was empty", "reasoning was cut off", "answer was cut off"]):
        assert words in each["reason"]
    assert status["spend"]["tokens"] == 4 * TOKENS


def test_a_model_that_can_answer_may_ramble_for_a_while(api, model):
    model.always = Say("Let me explain. " * 9, cut=True)

    status = api(Say(program(5)), generations=20, code=1)

    assert status["attempts"] == 13 and "cut off" in status["stop_reason"]


def test_the_best_of_several_candidates_becomes_the_attempt(harness, api, model):
    values = enumerate((3, 8, "(", 5), 1)
    answer = "".join(f"## Candidate {n}\nIdea {each}.\n{program(each)}" for n, each in values)

    assert api(Say(answer), candidates=4)["best"]["score"] == 8

    assert len(model.requests) == 1 and "Idea 8" in harness.json("attempts")[0]["summary"]


def test_fields_that_a_model_refuses_are_dropped_for_good(api, model):
    def refuse(body):
        name = next((each for each in ("temperature", "max_tokens") if each in body), None)
        return name and Refuse(400, f"Unsupported parameter: '{name}'")

    model.always = refuse

    assert api(generations=2, max_tokens=900)["best"]["score"] == 102

    assert len(model.requests) == 4 and model.requests[-1]["max_completion_tokens"] == 900


def test_an_outage_is_waited_out_and_a_bad_key_stops_at_once_at_no_attempts_cost(
    harness, api, model
):
    busy = Refuse(429, headers={"retry-after": 1})

    status = api(busy, Refuse(401, f"Incorrect API key provided: {KEY}"), generations=3, code=1)

    assert len(model.requests) == 2
    assert "Set OPENAI_API_KEY" in status["stop_reason"] and KEY not in status["stop_reason"]
    assert harness.json("resume")["best"]["score"] == 103
    assert [each["score"] for each in harness.json("attempts")] == [101, 102, 103]


def test_a_server_that_was_never_there_stops_the_run(api):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        status = api(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1", code=1)

    assert "Start the server" in status["stop_reason"]


def test_silence_ends_at_the_idle_limit(harness, api):
    api(STALL, options=("--set", "limits.idle_seconds=0.3"))

    assert "limits.idle_seconds" in harness.json("attempts")[0]["reason"]


def test_a_reply_that_arrived_is_not_bought_again_after_a_kill(
    harness, toy, api, model, eventually
):
    model.script += [Say(program("(")), STALL]  # The driver dies between a reply and its repair.
    driver = harness.spawn("start", toy, "--agent", "api:tiny", *serial(1))
    eventually(lambda: len(model.requests) == 2)
    driver.kill()
    driver.wait()

    status = harness.json("resume")

    assert [len(each["messages"]) for each in model.requests] == [1, 3, 3]
    assert status["best"]["score"] == 101
    assert status["spend"]["tokens"] - status["assumed"]["tokens"] == 2 * TOKENS


def test_an_orchestrator_without_tools_answers_in_lines(harness, api, model):
    answer = "- `harness spawn --from 0 Try a prime that's -not- small.`\nstop wasting turns."

    status = api(Say(answer), generations=1, options=("--orchestrator", "m"))

    assert "cannot run commands" in str(model.requests[0])
    assert "def solve(): return 1" in str(model.requests[0])
    assert "Try a prime that's -not- small." in json.dumps(model.requests[1])
    assert [each["reason"] for each in status["orchestrations"]] == ["stop wasting turns."]


def test_a_server_that_counts_nothing_is_still_held_to_the_budget(api, model):
    model.always = lambda _: Say(program(next(model.numbers)), usage=False)

    status = api(generations=50, options=("--set", "budget.usd=0.025"))

    assert status["spend"]["usd"] is None and 2500 < status["spend"]["tokens"] < 5500
    assert "price is unknown" in status["stop_reason"]


@pytest.mark.parametrize(
    ("agent", "words"), [("api", "api:MODEL"), ("api:gpt-5", "OPENAI_API_KEY is not set")]
)
def test_what_is_missing_is_said_before_a_run_exists(harness, toy, model, agent, words):
    done = harness("start", toy, "--agent", agent)

    assert done.returncode == 2 and words in done.stderr


def test_no_answer_may_be_longer_than_the_cap_pays_for(api, model):
    model.usage = Tokens(output=64_000)

    status = api(price=DEAR, generations=5, options=("--set", "budget.usd=2"))

    assert 0 < billed(model) == pytest.approx(status["spend"]["usd"]) and billed(model) <= 2


def test_a_cap_that_would_not_pay_for_the_prompt_buys_nothing(api, model):
    status = api(price={"input": 100, "output": 1}, options=("--set", "budget.usd=0.01"))

    assert not model.requests and "budget.usd" in status["stop_reason"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_call_that_is_cut_off_counts_in_full(harness, toy, api, model, eventually, how):
    model.usage = Tokens(output=10_000)
    model.script.append(Say(program(5), fault="stall"))
    options = ("--set", f"agents.api.price={DEAR}", "--set", "budget.usd=2")
    driver = harness.spawn("start", toy, "--agent", "api:tiny", *serial(3), *options)
    eventually(lambda: model.bills)
    driver.send_signal(how)
    assert driver.wait(60) == (130 if how == signal.SIGINT else -how)  # It waits for no answer.

    status = harness.json("resume")

    assert len(model.bills) > 1 and billed(model) <= status["spend"]["usd"] + 1e-9 <= 2
    assert "count never arrived" in str(status["notices"])


@pytest.mark.parametrize("dialect", ["openai", "responses", "anthropic", "gemini"])
def test_an_answer_that_breaks_off_is_charged_and_asked_again(harness, api, model, dialect):
    url = model.url + "/v1" * (dialect in ("openai", "responses"))
    drop, error = (Say(program(5), tokens=Tokens(output=900), fault=e) for e in ("drop", "error"))
    config = {"model": f"{dialect}:tiny", "base_url": url, "price": DEAR, "max_tokens": 1000}

    status = api(drop, None, error, generations=2, **config)

    attempts = harness.json("attempts")
    assert [each["score"] for each in attempts] == [101, 102] and len(model.bills) == 4
    assert all(billed(model) / 2 <= each["usd"] + 1e-9 < 0.11 for each in attempts)
    assert billed(model) <= status["spend"]["usd"] + 1e-9


def test_a_server_that_drops_every_answer_stops_the_run():
    accounts, cost = Accounts(), Spend(1, 1000)
    lost = Report(failure="it ended in mid-answer", spend=cost, trouble="outage", assumed=cost)

    for hour in range(5):
        assert not accounts.fatal
        accounts.add("m", SessionResult(lost, "", "", 0, "", "", 1), 3600 * hour)

    assert "may have been billed" in accounts.fatal


def test_a_limit_above_the_models_own_is_lowered_for_good(api, model):
    words = "max_tokens is too large: this model supports at most 16384 completion tokens"
    model.always = lambda body: body["max_tokens"] > 16384 and Refuse(400, words)

    assert api(generations=2)["best"]["score"] == 102

    assert [each["max_tokens"] for each in model.requests] == [64_000, 32_000, 16_000, 16_000]


def test_a_request_that_no_wait_makes_room_for_stops_the_run(api, model):
    model.always = Refuse(429, "Request too large for tiny on tokens per min (TPM): Limit 300")

    assert "Raise the account's limit" in api(code=1)["stop_reason"]


def test_a_model_that_only_the_responses_api_serves_is_asked_there(api, model):
    words = "This model is only supported in v1/responses and not in v1/chat/completions."
    model.always = lambda body: "messages" in body and Refuse(404, words)

    status = api(generations=2)

    assert model.paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
    assert (status["best"]["score"], status["spend"]["tokens"]) == (102, 2 * TOKENS)


def test_a_server_that_will_not_stream_is_asked_without(api, model):
    words = "Your organization must be verified to stream this model."
    model.always = lambda body: any("stream" in each for each in body) and Refuse(400, words)

    assert api()["spend"]["tokens"] == TOKENS and len(model.requests) == 2


def test_a_gateways_fee_and_tokens_written_to_the_cache_are_charged(harness, api):
    counts = {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}
    cached = Say(program(2), tokens=Tokens(1000, 0, 0, written=1000, reasoning=0))

    api(cached, Say(program(3), usage=counts), model="claude-sonnet-4-5", generations=2)

    assert [each["usd"] for each in harness.json("attempts")] == [pytest.approx(3.75e-3), 5.25]


def test_gemini_3_keeps_its_own_temperature_unless_one_is_set(api, model):
    name = "google/gemini-3-pro-preview"
    other = f"agents.cool={{use: api, model: {name}, temperature: 0.5}}"

    api(model=name, options=("--agent", "cool", "--set", other, "--population", 2))

    assert {each.get("temperature") for each in model.requests} == {None, 0.5}


def test_a_prompt_that_the_server_cut_stops_the_run_and_its_answer_is_kept(harness, toy, api):
    toy.write("problem.md", "Return a large number. " * 1500)

    status = api(Say(program(7), tokens=Tokens(2050)), generations=3, code=1)

    assert "2050 tokens" in status["stop_reason"] and "OLLAMA_" in status["stop_reason"]
    assert [each["score"] for each in harness.json("attempts")] == [7]


def test_the_model_reviews_by_default_if_the_evaluator_is_not_isolated(harness, api, model):
    steps = Say(program(999)), Say("REJECT: it is stored."), Say(program(5)), Say("ACCEPT: fine.")

    status = api(*steps, generations=2, options=("--set", "evaluator.isolated=false"))

    assert [each["verdict"] for each in harness.json("attempts")] == ["rejected", "scored"]
    assert (status["best"]["score"], status["spend"]["tokens"]) == (5, model.tokens)
    asked = str(model.requests[1])
    assert "+def solve(): return 999" in asked and "The current program" not in asked
