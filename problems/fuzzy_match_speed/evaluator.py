"""Times the candidate against the seed, on fresh inputs that all hold the awkward cases."""

from random import Random
from string import ascii_lowercase

from harness import Candidate, Invalid, Task
from harness.kit import answers, imports
from harness.kit.timing import compare

WORDS = "icon Hero tile font BG menu sprite map door ışık İzmir Straße ΟΔΟΣ 地図 café 🙂 2x v10"
EXTENSIONS = ["", ".png", ".PNG", ".ogg", ".json", ".webp.png", ".tar.gz", ".min.js.map"]
Inputs = tuple[list[str], list[str]]


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    sizes = answers.param(task, "queries", 1, 1000), answers.param(task, "names", 1, 10_000)
    imports.allow_only(candidate)
    return compare(candidate, "solution.py:suggest", lambda rng: draw(rng, *sizes), check).metrics


def check(inputs: Inputs, answer: object, expected: list[str | None]) -> None:
    if not isinstance(answer, list) or len(answer) != len(expected):
        raise Invalid(f"expected a list of {len(expected)} suggestions")
    for query, given, right in zip(inputs[0], answer, expected):
        if type(given) is not type(right) or given != right:
            raise Invalid(f"for {query!r} the answer is {right!r}, not {given!r:.100}")


def draw(rng: Random, query_count: int, name_count: int) -> Inputs:
    stems = ["_".join(rng.choices(WORDS.split(), k=rng.randint(1, 3))) for _ in range(name_count)]
    names = [stem + rng.choice(EXTENSIONS) for stem in stems]
    queries = [misspell(rng, rng.choice(stems + names)) for _ in range(query_count)]
    for query, *rivals in awkward(rng):
        queries.append(query)
        names += rivals
    rng.shuffle(queries)
    rng.shuffle(names)
    return queries, names


def misspell(rng: Random, name: str) -> str:
    for _ in range(rng.randint(0, 4)):
        at, typed = rng.randrange(len(name) + 1), rng.choice(["", *"aeIİ._"])
        name = name[:at] + typed + name[at + rng.randint(0, 1) :]
    return rng.choice([str, str, str.upper])(name)


def awkward(rng: Random) -> list[list[str]]:
    """Each is a query, then names. A shortcut that is wrong for one is caught on every call."""
    a, b, c, d, e, f, g, h = ("".join(rng.choices(ascii_lowercase, k=6)) for _ in range(8))
    return [
        [f"{a}.webp", f"{a}.webp.png", f"{a}.web"],  # Extensions go one at a time,
        [b, f"{b}.webp.png", f"{b}x"],  # and all of them go.
        [c[:2] + "i\u0307" * 5, f"{c[:2]}İİİİİ.png"],  # Lengths count after lower-casing,
        [d + "İ" * 6, d + "i\u0307" * 3 + "000000"],  # in the limit too.
        [f"{e}ss", f"{e}ß", f"{e}s0"],  # Lower-casing is not case folding.
        [f, f"{f}1", f"{f}2", f"{f[:5]}.png"],  # A tie.
        [g, f"{g[:3]}000"],  # Just close enough,
        [h, f"{h[:2]}0000"],  # and just not.
        ["", f".{a}", rng.choice(ascii_lowercase)],  # A leading dot starts no extension.
    ]
