"""`import` of a task that is laid out as Frontier-CS's are."""

import shutil

import pytest

from harness.errors import UserError
from harness.scaffold import frontier

# Each case's input is the number that tells the program how to behave.
CHECKER = r"""
#include "testlib.h"
int main(int, char **files) {
    int given = 0, wanted = 0;
    char line[99] = "";
    fscanf(fopen(files[1], "r"), "%d", &given);
    fscanf(fopen(files[3], "r"), "%d", &wanted);
    if (INTERACTIVE) printf("%d\n", given), fflush(stdout);
    fgets(line, 99, INTERACTIVE ? stdin : fopen(files[2], "r"));
    if (atoi(line) == wanted) return 0;
    if (!atoi(line)) return fprintf(stderr, "no number: %s", line), 1;
    return fprintf(stderr, "Ratio: %.2f. Not %d", 1.0 * atoi(line) / wanted, wanted), 7;
}
"""
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
int main() {
    int given;
    scanf("%d", &given);
    if (given == 2) return puts("2"), 0;
    if (given == 3) return puts("Ratio: 9"), 0;
    if (given == 4) return puts("8"), fputs("Ratio: 9", stderr), 1;
    if (given == 5) while (clock() < 0.6 * CLOCKS_PER_SEC) {}
    if (given == 6) {
        volatile char *block = (char *) malloc(200 << 20);
        for (int at = 0; at < 200 << 20; at += 4096) block[at] = 1;
        while (clock() < 0.5 * CLOCKS_PER_SEC) {}
    }
    if (given == 7 && (fopen("left", "r") || fopen("HIDDEN", "r"))) return 1;
    fclose(fopen("left", "w"));
    puts("8");
}
"""
CONFIG = """\ufefftype: {}\r
interactor: chk.cc
time: 30s
memory: 64m
subtasks: [{{n_cases: 4}}, {{n_cases: 1, time: 500ms}}, {{n_cases: 2}}]
"""


@pytest.fixture
def task(tmp_path):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    task = tmp_path / "suite/problems/1"
    for folder in (task / "testdata", tmp_path / "suite/judge/include"):
        folder.mkdir(parents=True)
    (folder / "testlib.h").write_text("#include <stdio.h>\n#include <stdlib.h>\n")
    (task / "statement.txt").write_text("Print {{ eight }}.")
    for case in range(1, 8):
        (task / f"testdata/{case}.in").write_text(f"{case}\n")
        (task / f"testdata/{case}.ans").write_text("8\n")
    return task


@pytest.mark.parametrize("kind", ["default", "interactive"])
def test_each_case_is_limited_and_scored_by_the_checker_alone(harness, task, tmp_path, kind):
    (task / "config.yaml").write_text(CONFIG.format(kind))
    (task / "chk.cc").write_text(CHECKER.replace("INTERACTIVE", str(int(kind != "default"))))
    problem, program = tmp_path / "problem", tmp_path / "program"
    assert "no use for it" in harness("import", task, "--to", problem, "--size", 3).stderr
    assert harness.json("import", task, "--to", problem)["seed"]["score"] == 0
    assert (problem / "problem.md").read_text().startswith("Print {{ eight }}.")
    assert len(list(problem.glob("hidden/checker-*"))) == 1

    program.mkdir()
    hidden = problem / "hidden/testdata/7.ans"
    (program / "solution.cpp").write_text(PROGRAM.replace("HIDDEN", str(hidden)))
    verdict = harness.json("eval", problem, "--workspace", program)
    lines = verdict["notes"][0].splitlines()
    assert [float(line.split()[2]) for line in lines] == [1, 0.25, 0, 0, 0, 0, 1], lines
    assert verdict["score"] == pytest.approx(100 * 2.25 / 7)
    assert "out of time" in lines[4] and "out of memory" in lines[5]
    assert "Ratio" not in str(verdict) and "Not 8" not in str(verdict)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("subtasks: [{n_cases: 8}]", "missing"),
        ("subtasks: [{n_cases: 1, time: soon}]", "soon is no time"),
        ("subtasks: [{cases: [{input: ../x, output: 1.ans}]}]", "outside the task"),
        ("time: 1s", "lacks 'subtasks'"),
        ("subtasks: [{n_cases: 1}]", "does not compile"),
    ],
)
def test_a_broken_task_leaves_nothing(task, tmp_path, config, cause):
    (task / "config.yaml").write_text(config)
    (task / "chk.cc").write_text("no C++")
    with pytest.raises(UserError, match=cause):
        frontier.import_task(task, tmp_path / "problem", True)
    assert not (tmp_path / "problem").exists()
