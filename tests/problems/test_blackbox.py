import gzip
import json
from types import SimpleNamespace

import numpy as np
import pytest

from harness import Invalid
from harness.kit import blackbox
from harness.problem.load import BUNDLED

IOH = ["bbob", "sbox_cost", "ma_bbob"]
PHOTONICS = ["photonics_bragg", "photonics_ellipsometry", "photonics_photovoltaic"]
CACHE = {
    "tune_params_keys": ["block", "mode"],
    "tune_params": {"block": [32, 64], "mode": ["a", "b"]},
    "cache": {
        "64,b": {"block": 64, "mode": "b", "time": 1.0},
        "32,a": {"block": 32, "mode": "a", "time": "CompilationFailedConfig"},
        "64,a": {"block": 64, "mode": "a", "time": 4.0},
    },
}


def optimizer(optimize):
    """Stands for a candidate, in this process."""

    def call(target, *arguments):
        return optimize(*arguments) if target == "solution.py:optimize" else None

    return SimpleNamespace(call=call, _ask=lambda *_: None)


@pytest.fixture
def line(bundled):
    """Scores an optimiser on two copies of f(x) = x, with four calls each."""
    function = blackbox.boxed("line", lambda x: x[0], [0], [1000], 0, (1e-8, 1e2))
    task = bundled("kernel_tuning").task(budget=4)
    return lambda optimize: blackbox.score(optimizer(optimize), task, [function] * 2)["score"]


def test_the_score_is_the_area_over_the_best_log_error(line):
    assert line(lambda f, *_: f([[500], [1e-3], [1], [0]])) == pytest.approx(
        (0 + 0.5 + 0.5 + 1) / 4
    )
    assert line(lambda f, *_: f([1e-3])) == pytest.approx(0.5)
    assert line(lambda f, *_: f([-1])) == 0


def test_neither_a_claim_nor_a_point_past_the_budget_counts(line):
    def boastful(f, *_):
        f([[100]] * 3)
        return 0.0, [0.0]

    assert line(boastful) == 0
    assert line(lambda f, *_: f([[100]] * 4 + [[0]])) == 0
    assert line(lambda f, *_: [f([x]) for x in (100, 100, 100, 100, 0)]) == 0


@pytest.mark.parametrize("point", [[np.nan], [1, 2], [], "1", 1, [[1], [1, 2]], [[[1]]]])
def test_an_odd_point_is_invalid(line, point):
    with pytest.raises(Invalid):
        line(lambda f, *_: f(point))


def test_a_function_must_be_called_and_only_in_its_turn(line):
    kept = []
    with pytest.raises(Invalid, match="after its optimize"):
        line(lambda f, *_: kept.append(f) or kept[0]([1]))
    with pytest.raises(Invalid, match="without calling"):
        line(lambda *_: None)


@pytest.mark.parametrize("name", [*IOH, *PHOTONICS, "kernel_tuning"])
def test_the_seed_converges_and_each_split_has_its_own_instances(bundled, name):
    problem = bundled(name)
    small = {"budget": 100, "dimension": 2, "pairs": 1, "stacks": 2, "spaces": 4}

    def run(program, split):
        np.random.seed(0)
        candidate = optimizer(problem.module(f"{program}/solution.py").optimize)
        return problem.evaluator.evaluate(candidate, problem.task(split, **small))

    seed, chance = run("seed", "train"), run("baselines/random_search", "train")

    assert 1 >= seed["final"] > seed["score"] > 0
    assert seed["budget_used"] == 1
    assert run("baselines/random_search", "train") == chance
    assert run("baselines/random_search", "holdout") != chance


def test_the_package_does_not_give_away_the_hidden_instances(harness, tmp_path):
    options = "--split=validation", "--set=params.spaces=4", "--set=params.budget=20"
    here, again, elsewhere = (
        harness.json("eval", "kernel_tuning", *options, env={"HOME": str(tmp_path / home)})["score"]
        for home in ("here", "here", "elsewhere")
    )

    assert here == again != elsewhere
    assert not [*BUNDLED.glob("problems/*/hidden/salt")]


def test_only_the_strict_suite_has_walls(bundled):
    def outside(name):
        seen = []
        candidate = optimizer(lambda f, lower, upper, _: seen.append(f(upper + 0.1)))
        bundled(name).evaluator.evaluate(candidate, bundled(name).task())
        return np.isinf(seen).sum(), len(seen)

    assert [outside(name) for name in IOH] == [(0, 24), (24, 24), (0, 24)]


def test_the_quarter_wave_stack_is_the_mirrors_optimum(bundled):
    mirror = bundled("photonics_bragg").evaluator.mirror("", 5, 1.8, 1.4, 600)
    quarters = 600 / 4 / np.tile([1.8, 1.4], 5)
    others = quarters + np.random.default_rng(0).normal(0, 1, (20, 10))

    assert mirror.quality(np.array(mirror.measure(quarters))) == 1
    assert mirror.measure(quarters) == pytest.approx(1 - (21.21827 / 23.21827) ** 2, abs=1e-5)
    assert min(map(mirror.measure, others)) > mirror.measure(quarters)


def test_a_film_reflects_as_airy_says(bundled):
    film = bundled("photonics_ellipsometry").evaluator
    eps = np.array(np.broadcast_arrays(1, 1.5**2, film.GOLD.get_permittivity(film.WAVELENGTHS)))
    normal = np.sqrt(eps - np.sin(film.ANGLE) ** 2)
    phase = np.exp(4j * np.pi * normal[1] * 80 / film.WAVELENGTHS)

    def airy(y):
        top, bottom = (y[:-1] - y[1:]) / (y[:-1] + y[1:])
        return (top + bottom * phase) / (1 + top * bottom * phase)

    assert film.ratios(1.5, 80) == pytest.approx(airy(normal / eps) / airy(normal))


def test_a_coating_of_air_loses_what_bare_silicon_reflects(bundled):
    cell = bundled("photonics_photovoltaic").evaluator
    index = np.sqrt(cell.SILICON.get_permittivity(cell.WAVELENGTHS))
    bare = np.average(abs((1 - index) / (1 + index)) ** 2, weights=cell.PHOTONS)
    assert cell.coating("", 1, 1.0, 1.0).measure(np.array([50, 90])) == pytest.approx(bare)


def test_caches_read_alike_however_they_were_saved(bundled, tmp_path):
    text = json.dumps(CACHE, indent=1)
    saved = {
        "windows.json": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "open.json": json.dumps(CACHE)[:-2].encode() + b",\n",
        "packed.json.GZ": gzip.compress(text.encode()),
    }
    for name, content in saved.items():
        (tmp_path / name).write_bytes(content)
        (space,) = bundled("kernel_tuning").evaluator.read(tmp_path / name)
        assert space.times == {(1, 1): 1, (0, 0): np.inf, (1, 0): 4}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({}, "'tune_params_keys' is missing"),
        ([1], "no Kernel Tuner cache"),
        (CACHE | {"cache": {}}, "no configuration"),
        (CACHE | {"cache": {"": {"block": 7}}}, "block is 7"),
    ],
)
def test_a_bad_cache_is_told_why(bundled, tmp_path, content, words):
    (path := tmp_path / "cache.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=words):
        list(bundled("kernel_tuning").evaluator.read(path))


def test_a_cache_is_replayed_through_the_command(harness):
    (harness.cwd / "caches").mkdir()
    (harness.cwd / "caches/kernel.json").write_text(json.dumps(CACHE))
    (harness.cwd / "program").mkdir()
    (harness.cwd / "program/solution.py").write_text("def optimize(f, values, space, n): f(space)")
    options = "--set", "params.instances=caches", "--set", "params.budget=4"

    result = harness.json("eval", "kernel_tuning", "--workspace", "program", *options)

    assert (result["score"], result["metrics"]["synthetic"]) == ((0 + 0.25 + 1 + 1) / 4, 0)


def test_an_optimiser_cannot_outlast_its_budget_or_import_the_functions(harness):
    (harness.cwd / "solution.py").write_text(
        "def optimize(f, lower, upper, budget):\n"
        "    try: import ioh\n"
        "    except ImportError: pass\n"
        "    else: raise SystemExit\n"
        "    while True:\n"
        "        try: f(lower)\n"
        "        except BaseException: pass\n"
    )
    options = "--set", "params.mixtures=2", "--set", "params.budget=5"
    result = harness.json("eval", "ma_bbob", "--workspace", ".", *options)
    assert result["metrics"]["budget_used"] == 1


def test_cma_es_beats_random_search_through_the_command(harness):
    options = ["--set=params.mixtures=2", "--set=params.budget=301", "--set=params.dimension=2"]
    options.append("--split=train")  # The other splits differ from one home to the next.
    scores = {
        each["name"]: each["score"] for each in harness.json("baselines", "ma_bbob", *options)
    }
    assert scores["cma_es"] > scores["random_search"]
