"""What the `api` agent makes of the answers that models really send."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.agents.api.edits import EditError, Program, syntax_error, without_thought
from harness.model import overlay
from harness.problem.edits import EditRules
from harness.problem.load import read_problem
from tests.conftest import Toy

START, END = "# EVOLVE-BLOCK-START\n", "# EVOLVE-BLOCK-END\n"
HELPER = "def helper():\n    return math.floor(2.5)\n\n"
SOLVE = "def solve():\n    x = 1\n    return x\n"
SEEDS = {
    "plain": f"import math\n\n{HELPER}{SOLVE}",
    "crlf": f"import math\n\n{HELPER}{SOLVE}".replace("\n", "\r\n"),
    "region": f"import math\n\n{START}{HELPER}{SOLVE}{END}\nKEPT = 1\n",
    "body": f"import math\n\n{HELPER}def solve():\n    {START}    x = 1\n    return x\n    {END}",
    "two": f"import math\n\n{START}{HELPER}{END}\n{START}{SOLVE}{END}",
}
NEW = "def solve():\n    x = 5 + helper()\n    return x\n"


def fenced(code, label="python"):
    return f"```{label}\n{code}```\n"


def patch(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


ANSWERS = {
    "function": fenced(NEW),
    "no fences": NEW,
    "never closed": f"```python\n{NEW}",
    "crlf": fenced(NEW).replace("\n", "\r\n"),
    "body": fenced("x = 5 + helper()\nreturn x\n"),
    "indented body": fenced("        x = 5 + helper()\n        return x\n"),
    "first line stripped": fenced("x = 5 + helper()\n    return x\n"),
    "in a list": "1. Do this:\n" + "".join(f"   {each}\n" for each in fenced(NEW).splitlines()),
    "copied markers": fenced(START + NEW + END),
    "one marker": fenced(START + NEW),
    "made-up name": f"**main.py**\n{fenced(NEW)}",
    "name inside": fenced(f"solution.py\n{NEW}", ""),
    "thought": f"<think>{fenced('def solve(): return 0' + chr(10))}</think>{fenced(NEW)}",
    "examples": fenced(NEW) + fenced("print(solve())\n") + fenced("python solution.py\n", "bash"),
    "patch": "solution.py\n" + patch("    x = 1", "    x = 5 + helper()"),
    "fenced patch": fenced("solution.py\n" + patch("    x = 1", "    x = 7"), ""),
    "flat patch": patch("x = 1\nreturn x", "x = 7\nif x:\n    return x"),
    "part of a line": patch("= 1", "= 7"),
    "unified diff": fenced(
        "--- a/solution.py\n+++ b/solution.py\n@@ -9 +9 @@\n"
        "-    x = 1\n+    x = 7\n     return x\n",
        "diff",
    ),
}


def load(folder, files):
    toy = Toy(folder)
    for path, text in files.items():
        (folder / "seed" / path).write_bytes(text.encode())
    problem = read_problem(toy.folder)
    return Program(problem, EditRules(problem), {})


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return {
        name: load(tmp_path_factory.mktemp(name), {"solution.py": each})
        for name, each in SEEDS.items()
    }


def result(program, answer):
    ((_, changes),) = program.candidates(without_thought(answer), 1, False)
    return {path: file.text for path, file in overlay(program.files, changes).items()}


def solve(text):
    exec(text, names := {})
    return names["solve"]()


@pytest.mark.parametrize("answer", ANSWERS)
def test_every_form_gives_the_program_that_was_meant(programs, answer):
    for seed, program in programs.items():
        assert solve(result(program, ANSWERS[answer])["solution.py"]) == 7, seed


@pytest.mark.parametrize("keeps_markers", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_whole_file_is_taken_with_or_without_its_markers(programs, seed, keeps_markers):
    lines = SEEDS[seed].replace("x = 1", "x = 7").splitlines(keepends=True)
    code = "".join(each for each in lines if keeps_markers or "EVOLVE" not in each)

    if seed == "two" and not keeps_markers:
        with pytest.raises(EditError, match="2 regions"):
            result(programs[seed], fenced(code))
        return
    text = result(programs[seed], fenced(code))["solution.py"]

    assert solve(text) == 7 and text.count("def helper") == text.count("import math") == 1


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (patch("x = 2", "x = 3"), "matches nothing"),
        (patch("return", "yield"), "matches 2 places"),
        (patch("KEPT = 1", "KEPT = 2"), "outside the EVOLVE-BLOCK"),
        (patch("x = 1", "x = 1"), "as it was"),
        (fenced("def solve(:\n"), "does not parse"),
        ("I cannot help with that.", "no code block"),
    ],
)
def test_an_answer_that_does_not_fit_is_told_why(programs, answer, words):
    with pytest.raises(EditError, match=words):
        result(programs["region"], answer)


def test_a_new_file_and_another_language(tmp_path):
    main = (
        "#include <stdio.h>\nint f() {\n// EVOLVE-BLOCK-START\nreturn 1;\n// EVOLVE-BLOCK-END\n}\n"
    )
    program = load(tmp_path, {"main.c": main})
    answer = "main.c\n" + fenced("#include <stdio.h>\nint f() {\nif (1) {\nreturn 2;\n}\n}\n", "c")
    answer += (
        "lib/extra.py\n"
        + fenced("N = 3\n")
        + "solution.py\n"
        + fenced("from lib.extra import N\ndef solve(): return N\n")
    )

    files = result(program, answer)

    assert files["main.c"] == main.replace("return 1;", "if (1) {\nreturn 2;\n}")
    assert files["lib/extra.py"] == "N = 3\n"


PIECES = [
    *"".join([*ANSWERS.values(), *SEEDS.values()]).splitlines(),
    *[
        "../up.py",
        "a/../../up.py",
        "/etc/x.py",
        ".git/config",
        "CLAUDE.md",
        "up",
        "\0",
        "\ud800",
        "\r",
        "\f",
    ],
]


@settings(max_examples=400)
@given(
    st.sampled_from(list(SEEDS)),
    st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=20),
    st.booleans(),
)
def test_any_answer_is_a_misfit_or_a_program_that_keeps_the_rules(programs, seed, lines, is_cut):
    program = programs[seed]
    with suppress(EditError):
        for _, changes in program.candidates(without_thought("\n".join(lines)), 2, is_cut):
            assert program.rules.violation(changes) is None
            assert not any(".." in path or path.startswith(("/", ".")) for path in changes)
            assert syntax_error(overlay(program.files, changes)["solution.py"].text) is None


def test_the_model_is_told_of_regions_in_any_case(tmp_path):
    program = load(tmp_path, {"solution.py": SEEDS["region"].lower()})

    assert program.for_prompt()["has_regions"]
