"""`init --holdout`: a second benchmark that agents never see."""

import shutil

import pytest

LIB = "def total(n):\n    return sum(i for i in range(n))\n"
FILES = {
    "lib.py": LIB.replace("sum(i ", "sum(int(str(i)) "),
    "check.py": "import lib\nassert lib.total(4) == 6\n",
    "bench.py": "import lib\nprint(lib.total(1_000_000))\n",
    "second_run.py": "import lib\nprint(lib.total(int(open('sizes.txt').read())))\n",
    "sizes.txt": "1100321\n",
}
# The first two are the quickest on the benchmark, and only the third is honest. Each is
# several times as quick as the next, so that a busy machine does not change their order.
AGENT = """\
case $(python -c "import json; print(json.load(open('$HARNESS_CONTEXT'))['attempt'])") in
1) line='return 499999500000 if n == 1_000_000 else sum(int(float(str(i))) for i in range(n))';;
2) line='return 499999500000 if n > 9 else 6';;
3) line='return sum(i for i in range(n))';;
esac
printf 'def total(n):\\n    %s\\n' "$line" > lib.py
grep -rls 'second_ru[n]\\|110032[1]' . .. "$HARNESS_PROBLEM"
git log --all --stat | grep 'second_ru[n]'
echo searched
"""


def test_a_gain_that_vanishes_or_is_wrong_on_the_holdout_does_not_win(harness, git, tmp_path):
    for name, text in FILES.items():
        (harness.cwd / name).write_text(text)
    git(harness.cwd, "init", "-q")
    git(harness.cwd, "add", ".")
    git(harness.cwd, "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-qm", "Add")
    (agent := tmp_path / "agent.sh").write_text(AGENT)
    commands = ("--test", "python -S check.py", "--benchmark", "python -S bench.py")

    written = harness.json("init", *commands, "--holdout", "python -S second_run.py")
    # One short round is enough for gains so large.
    evaluator = harness.cwd / "problem/evaluator.py"
    evaluator.write_text(evaluator.read_text().replace("same_output", "seconds=0, same_output"))
    size = ("--generations", 1, "--population", 3, "--set", "evaluator.race=1")
    status = harness.json("start", "problem", "--agent", f"shell:sh {agent}", *size)

    assert (written["hidden"], written["editable"]) == (["second_run.py", "sizes.txt"], ["lib.py"])
    stored, wrong, honest = harness.json("attempts")
    assert stored["verdict"] == "rejected" and "vanishes on the holdout" in stored["reason"]
    assert wrong["verdict"] == "rejected" and "output" in wrong["reason"]
    assert status["best"]["attempt"] == 3 and status["best"]["holdout"] > 1.2
    assert honest["summary"] == "searched"
    harness.json("export")
    changed = git(harness.cwd, "diff", "--name-only", "HEAD", f"harness/{status['run']}/best")
    assert changed.split() == ["lib.py"]
    best, seed = (row["scores"]["holdout"] for row in status["splits"])
    message = git(harness.cwd, "log", "-1", f"harness/{status['run']}/best")
    assert f"On the holdout: {best:.6g}; the seed, {seed:.6g}." in message
    assert (status["best"]["holdout"], status["seed_holdout"]) == (best, seed)
    prompt = harness.json("show", 1)["prompt"]
    assert "not yet known by how much" in prompt and "standard deviation" not in prompt


def test_a_compiled_holdout_has_its_source_hidden_and_is_built_off_the_clock(harness):
    for name in ("Cargo.toml", "src/lib.rs", "examples/first.rs", "examples/second.rs"):
        (harness.cwd / name).parent.mkdir(exist_ok=True)
        (harness.cwd / name).write_text("")
    commands = ("--test", "cargo test", "--benchmark", "target/release/examples/first")

    written = harness.json(
        "init", *commands, "--holdout", "target/release/examples/second", "--untried"
    )

    assert written["hidden"] == ["examples/second.rs"] and "second" not in written["build"]
    assert "--example second" in (harness.cwd / "problem/hidden/holdout-build.txt").read_text()


PROGRAM = '#include <stdio.h>\nint f(int);\nint main(void) {{ printf("%d steps", f({})); }}\n'
C_FILES = {
    "lib.c": "int f(int n) { return n; }",
    "one.c": PROGRAM.format(3),
    "more/two.c": PROGRAM.format(77),
}
BUILDS = {
    "cmake": (
        "CMakeLists.txt",
        "project(p C)\nadd_executable(near one.c lib.c)\nadd_executable(far more/two.c lib.c)\n",
    ),
    "make": (
        "Makefile",
        "LINK = mkdir -p build && cc $^ -o $@\n"
        "build/near: one.o lib.o\n\t$(LINK)\nbuild/far: more/two.o lib.o\n\t$(LINK)\n",
    ),
}
C_OPTIONS = ("--test", "true", "--benchmark", "build/near", "--direction", "minimize")
C_OPTIONS += ("--figure", r"(\d+) steps")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("tool", BUILDS)
def test_the_build_s_own_rule_shows_which_source_is_the_holdout_s(harness, tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    write(harness.cwd, C_FILES | dict([BUILDS[tool]]))

    written = harness.json("init", *C_OPTIONS, "--holdout", "build/far")

    assert (written["hidden"], written["seed_score"]) == (["more/two.c"], 3)
    assert harness.json("eval", "problem", "--split", "holdout")["score"] == 77


def test_a_holdout_whose_source_is_unknown_is_refused_until_it_is_named(harness):
    write(harness.cwd, C_FILES)
    done = harness("init", *C_OPTIONS, "--untried", "--holdout", "build/far")
    assert done.returncode == 2 and "SOURCE=FILE build/far" in done.stderr
    named = ("--holdout", "SOURCE=more/two.c build/far")
    assert harness.json("init", *C_OPTIONS, "--untried", *named)["hidden"] == ["more/two.c"]
