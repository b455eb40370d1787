"""Under `objective.record` the answer is the result. All agents here are scripts."""

import json
import signal

import pytest

# The score is the sum of n digits.
EVALUATOR = """
from harness import Invalid
digits = candidate.call("solution.py:solve", **task.params)
if len(digits) != task.params["n"] or not all(0 <= each <= 9 for each in digits):
    raise Invalid("expected n digits")
return sum(digits)
"""
TOOLS = """
import subprocess
def program(code):
    open("solution.py", "w").write(f"import json, random\\ndef solve(n): return {code}\\n")
def store(value):
    json.dump(value, open("answer.json", "w"))
def measure():
    return json.loads(subprocess.run(["harness", "eval", "--json"], stdout=-1).stdout)
given = json.load(open("answer.json"))
"""


@pytest.fixture
def digits(toy):
    toy.write("problem.yaml", "objective: {direction: maximize, record: true}\nparams: {n: 2}\n")
    toy.write("seed/solution.py", "def solve(n): return [0] * n\n")
    toy.evaluate(EVALUATOR)
    return toy


def run(harness, problem, body, *options, generations=1):
    agent = problem.agent(TOOLS + body)
    chain = "--population", 1, "--generations", generations, "--set", "search.policy=greedy"
    return harness.json("start", problem, "--agent", agent, *chain, *options)


def test_the_best_verified_answer_ranks_passes_on_and_is_certified(harness, digits):
    body = """
if attempt == 1:  # Its best answer comes from a program that it does not leave.
    program("[0.1 + 0.2, 1]")
    measure()
    program("[0, 1]")
if attempt == 2:  # It only stores one, after a better one that is invalid.
    assert given == [0.1 + 0.2, 1]
    store([99, 1])
    assert "A stored answer is invalid: expected n digits" in measure()["notes"]
    store([2, 1])
    assert measure()["score"] == 3
    os.remove("answer.json")
    os.mkdir("answer.json")  # This must not get in the way of its children's.
    open("answer.json/solution.py", "w")
if attempt == 3:  # A search that goes on from the parent's answer, with luck that does not repeat.
    program("[json.load(open('answer.json'))[0] + 1 + random.SystemRandom().random(), 1]")
if attempt == 4:  # A shorter program that repeats the answer.
    assert context["operator"] == "improve"
    program("json.load(open('answer.json'))")
if attempt == 5:
    assert context["operator"] == "polish" and context["parents"] == [3]
    open("found.npy", "wb").write(b"\\0")
    store([given[0], 2])
"""
    status = run(harness, digits, body, "--set", "objective.benchmark=5", generations=5)

    scores = {each["attempt"]: each["score"] for each in harness.json("attempts")}
    assert (scores[1], scores[2]) == (0.1 + 0.2 + 1, 3)
    assert 4 <= scores[3] == scores[4] < 5 and scores[5] > scores[3]
    harness.json("apply", "--to", "best")
    answer = json.loads((harness.cwd / "best/answer.json").read_text())
    certificate = harness.json("verify", "--to", "certificate.json")
    assert (harness.cwd / "best/found.npy").exists()
    assert "random" in (harness.cwd / "best/solution.py").read_text()
    assert certificate["answer"] == answer and set(certificate["measurements"]) == {sum(answer)}
    assert status["best"]["score"] == sum(answer)
    assert harness.json("eval", digits, "--answer", "certificate.json")["score"] == sum(answer)

    (harness.cwd / "best/answer.json").write_text("[9, 9]")
    assert "edits that are not the run's" in harness("apply", "--to", "best").stderr
    digits.evaluate(EVALUATOR.replace("sum(digits)", "2 * sum(digits)"))
    assert harness.json("resume", "--rescore")["best"]["score"] >= 2 * sum(answer)


def test_a_run_begins_from_an_answer_even_of_another_size(harness, digits):
    (file := harness.cwd / "mine.json").write_text("[4, 4]", "utf-8-sig")
    worse = run(harness, digits, "assert given == [4, 4]; program('[1, 1]')", "--answer", file)
    assert (worse["best"]["attempt"], worse["best"]["score"]) == (0, 8)

    run(harness, digits, "program('[5, 5]')", "--name", "two")
    larger = "--from", "two", "--set", "params.n=3"
    assert run(harness, digits, "store([*given, 1])", *larger)["best"]["score"] == 11

    found = [(each["params"], each["score"]) for each in harness.json("records")]
    assert found == [({"n": 2}, 10), ({"n": 3}, 11)]
    file.write_text("[4, 44]")
    refused = harness("start", digits, "--answer", file)
    assert refused.returncode == 2 and "expected n digits" in refused.stderr


def test_an_answer_outlives_its_driver_its_program_and_the_edit_rules(harness, digits, gate):
    body = f"""{gate.code}
if not os.path.exists(".harness/interrupted/answer.json"):
    program("[3, 3]")
    measure()
    program("1 / 0")
    wait()
open("protected.txt", "w").write("changed")
"""
    digits.write("seed/protected.txt", "as it was")
    options = "--population=1", "--generations=1", "--set", "workspace.editable=*.py"
    driver = harness.spawn("start", digits, "--agent", digits.agent(TOOLS + body), *options)
    with gate.arrival():
        driver.send_signal(signal.SIGKILL)
        driver.wait()
        assert harness.json("resume")["best"]["score"] == 6
    harness.json("apply", "--to", "best")
    assert (harness.cwd / "best/protected.txt").read_text() == "as it was"


@pytest.mark.parametrize("text", ["[1, 2", "7", "[" * 100_000, "[9, 9]"], ids=len)
def test_a_stored_answer_gets_no_score_that_a_program_would_not(harness, digits, text):
    (file := harness.cwd / "answer.json").write_text(text)
    bound = "objective.constraints.score.max=17"
    result = harness.json("eval", digits, "--answer", file, "--set", bound, code=1)
    assert (result["verdict"], result["score"]) == ("invalid", None)


def test_any_evaluator_opts_in_with_one_call_and_may_use_nothing_else(harness, digits):
    (file := harness.cwd / "answer.json").write_text('["2", "3"]')
    obtain = 'candidate.answer(lambda: [candidate.run(["echo", n]).stdout for n in (1, 2)])'
    digits.evaluate(f"return sum(map(int, {obtain}))")
    assert harness.json("eval", digits)["score"] == 3
    assert harness.json("eval", digits, "--answer", file)["score"] == 5

    others = (
        'len(candidate.read("solution.py"))',
        'candidate.connect(["true"], 0, 1, 9, 99).returncode',
    )
    for score in (*(f"len({obtain}) + {each}" for each in others), "1"):
        digits.evaluate(f"return {score}")
        result = harness.json("eval", digits, "--answer", file, code=1)
        assert result["verdict"] == "evaluator_error" and "one answer" in result["reason"]
