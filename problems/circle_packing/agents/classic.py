"""A model-free agent: it assembles a solver from the textbook methods in parts/.

It is no language model, and holds no answer. Each session runs its parents, writes a solver
that sets out from what they found, runs that, and leaves it with its own result as the new start.
"""

import ast
import json
import os
import random
import re
import runpy
from pathlib import Path
from typing import Any

Packing = list[list[float]]

PARTS = Path(__file__).with_name("parts")
# A strategy's layout of starting centres, and the method that a new lineage begins with.
STRATEGIES = {
    "grid": ("grid", "evolution"),
    "hexagonal": ("hexagonal", "basin_hopping"),
    "spiral": ("spiral", "hill_climbing"),
    "diagonal-bands": ("diagonal_bands", "map_elites"),
    "lp-slsqp": ("scatter", "basin_hopping"),
}
ROUNDS = {"hill_climbing": 200, "evolution": 100, "map_elites": 100, "basin_hopping": 120}
CLOSING_ROUNDS = 4
SOLVE = """
# Packings that this run has found so far.
KNOWN = {known}
SEED = {seed}
STEP = {step}
ROUNDS = {rounds}


def solve(n: int) -> list[list[float]]:
    rng = np.random.default_rng(SEED)
    starts = [np.array(each) for each in KNOWN if len(each) == n]
    starts += [with_best_radii(layout(n, rng)) for _ in range(max(2, 6 - 4 * len(starts)))]
    # A round costs about n cubed.
    found = search(starts, rng, int(ROUNDS * min(1, (30 / n) ** 3)), STEP)
    return max([found, *starts], key=total).tolist()


if __name__ == "__main__":
    circles = solve({n})
    print(*circles, f"sum of radii: {{total(np.array(circles))}}", sep="\\n")
"""


def main() -> None:
    context = json.loads(Path(os.environ["HARNESS_CONTEXT"]).read_text())
    rng, solution = random.Random(context["seed"]), Path("solution.py")
    if context["operator"] == "polish":
        program, summary = polished(solution.read_text(), rng)
    else:
        program, summary = written(context, rng)
    solution.write_text(program)
    Path(os.environ["HARNESS_REPORT"]).write_text(json.dumps({"summary": summary}))


def written(context: dict[str, Any], rng: random.Random) -> tuple[str, str]:
    layout, method = STRATEGIES.get(context["strategy"]) or rng.choice([*STRATEGIES.values()])
    n, known = context["params"]["n"], []
    if context["operator"] not in ("explore", "repair"):  # A parent to repair does not run.
        mates = [
            each for each in context["inspirations"] if each["attempt"] in context["parents"][1:]
        ]
        known = [packing(folder, n) for folder in (".", *(each["path"] for each in mates))]
    if context["generation"] > 1:
        method = "evolution" if len(known) > 1 else "basin_hopping"
    step = round(rng.uniform(0.2, 0.5), 3)
    solver, seed = assembled(["geometry", layout, method]), rng.getrandbits(31)

    def program(known: list[Packing], rounds: int) -> str:
        values = {"known": listing(known), "seed": seed, "step": step, "rounds": rounds, "n": n}
        return f"{solver}\n{SOLVE.format(**values)}"

    # The long search runs once, here. Every scoring and every child would otherwise repeat it.
    Path("solution.py").write_text(program(known, ROUNDS[method]))
    origin = f"the packings of attempts {context['parents']}" if known else f"a {layout} layout"
    return program([packing(".", n)], CLOSING_ROUNDS), f"{method} from {origin}"


def polished(program: str, rng: random.Random) -> tuple[str, str]:
    values = {"SEED": rng.getrandbits(31), "STEP": round(rng.uniform(0.2, 0.5), 3), "ROUNDS": 40}
    for name, value in values.items():
        program = re.sub(rf"(?m)^{name} = .*$", f"{name} = {value}", program)
    return program, f"new constants: {values}"


def packing(folder: str, n: int) -> Packing:
    circles = runpy.run_path(f"{folder}/solution.py")["solve"](n)
    return [[float(value) for value in circle] for circle in circles]


def listing(packings: list[Packing]) -> str:
    blocks = ["".join(f"        {circle},\n" for circle in each) for each in packings]
    return "[\n" + "".join(f"    [\n{block}    ],\n" for block in blocks) + "]" if blocks else "[]"


def assembled(names: list[str]) -> str:
    """The named parts and those that they import, as one file."""
    imports, functions = set(), []
    for name in names:
        source = (PARTS / f"{name}.py").read_text()
        for node in ast.parse(source).body:
            if isinstance(node, ast.FunctionDef):
                functions.append(ast.get_source_segment(source, node))
            elif isinstance(node, ast.Import) or not (PARTS / f"{node.module}.py").exists():
                imports.add(ast.unparse(node))
            elif node.module not in names:
                names.append(node.module)
    return "\n\n\n".join(["\n".join(sorted(imports, reverse=True)), *functions]) + "\n"


if __name__ == "__main__":
    main()
