from benchmarks import search


def test_the_simulation_makes_the_same_run_as_the_installed_command():
    arguments = "generations", "bowl", 3, 16

    curve = search.simulated(*arguments)

    assert curve == search.installed(*arguments) and curve[-1] > curve[4]


def test_the_default_beats_independent_sampling_beyond_the_noise():
    ours, theirs = (
        [search.simulated(policy, "bowl", seed, 64) for seed in range(8)]
        for policy in ("generations", "independent")
    )

    assert search.lead(ours, theirs).startswith("+") and search.lead(ours, theirs).endswith("*")
