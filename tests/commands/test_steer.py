COUNTING = "answer(attempt + 1)"
NO_POLISH = ("--set", "search.polish=0")


def test_say_reaches_every_later_prompt_and_stop_lets_sessions_finish(harness, toy, gate):
    agent = toy.agent(f"{gate.code}wait(); {COUNTING}")
    run = harness.spawn("start", toy, "--agent", agent, "--generations", 50)
    first = gate.arrival()

    harness.json("say", "Think {{ of }} primes.")
    harness.read_until(run, "later prompts will say")
    first.close()
    later = gate.arrival()
    assert "To wait for the end: harness wait toy-1" in harness("stop").stdout
    harness.read_until(run, "stopping, once")
    gate.open(later)

    assert run.wait(60) == 0
    attempts = harness.json("attempts")
    assert {each["verdict"] for each in attempts} == {"scored"}
    assert "Think {{ of }} primes." in harness.json("show", "toy-1", len(attempts))["prompt"]
    assert "stop" in harness.json("status")["stop_reason"]


def test_stop_now_interrupts_and_does_not_outlive_the_driver(harness, toy):
    agent = toy.agent(
        "time.sleep(0 if 'quick' in open(os.environ['HARNESS_PROMPT']).read() else 600)"
    )
    run = harness.spawn("start", toy, "--agent", agent, "--generations", 1)
    harness.read_until(run, "attempt 1 started")

    harness.json("stop", "--now")

    assert run.wait(30) == 130
    harness.json("say", "quick")
    assert harness.json("resume")["attempts"] == 4


def test_prune_and_revive_overrule_the_search(harness, toy):
    harness.json("start", toy, "--agent", toy.agent(COUNTING), "--generations", 1, *NO_POLISH)
    worst, _, _, best = (each["lineage"] for each in harness.json("lineages"))

    harness.json("prune", best)
    harness.json("revive", "toy-1", worst)
    harness.json("resume", "--generations", 2)

    extended = {each["lineage"] for each in harness.json("attempts")[4:]}
    assert worst in extended and best not in extended


def test_revoke_unranks_a_cheat_and_its_descendants(harness, toy, git):
    agent = toy.agent("answer(1000 + attempt if attempt == 2 else context['parent']['score'] + 1)")
    harness.json("start", toy, "--agent", agent, "--generations", 3, *NO_POLISH)

    harness.json("revoke", "toy-1", 2)

    status, attempts = harness.json("status"), harness.json("attempts")
    assert status["best"]["score"] < 10
    assert git(status["repo"], "rev-parse", "best").strip() == status["best"]["commit"]
    assert attempts[1]["verdict"] == attempts[4]["verdict"] == "revoked"
    assert "return 1002" in harness.json("show", "toy-1", 2)["diff"]
    assert harness.json("resume", "--generations", 4)["best"]["score"] < 10
