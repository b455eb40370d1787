import math
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import Invalid
from harness.kit.exact import convolve, down, up
from harness.kit.roots import last_sign_change

integers = st.lists(st.integers(-(2**70), 2**70), min_size=1, max_size=12)


@given(integers, integers)
def test_convolution_is_exact(one, other):
    expected = np.convolve(np.array(one, dtype=object), np.array(other, dtype=object))
    assert convolve(one, other) == expected.tolist()


@given(st.fractions(-(10**9), 10**9))
def test_rounding_goes_the_stated_way_and_no_farther(value):
    assert down(value) <= value <= up(value) <= math.nextafter(down(value), math.inf)


@given(st.lists(st.integers(-5, 9).map(lambda k: Fraction(k, 2)), max_size=7), st.booleans())
def test_the_last_sign_change_is_the_last_root_of_odd_multiplicity(roots, is_negative):
    factors = [np.array([each.denominator, -each.numerator], dtype=object) for each in roots]
    polynomial = reduce(np.convolve, factors, np.array([1, 0, 1]) * (-1 if is_negative else 1))
    expected = max((each for each in roots if each > 0 and roots.count(each) % 2), default=None)

    found = last_sign_change(polynomial.tolist())

    assert found is None if expected is None else 0 <= found - expected < 1e-17


def test_two_roots_count_however_close():
    big = 10**40
    close = np.convolve([big, -5 * big], [big, -5 * big - 1])
    assert float(last_sign_change(np.convolve(close, [1, -1]).tolist())) == 5


@given(seed=st.integers(0, 1000), scale=st.sampled_from([1e-300, 1e-170, 1, 1e170, 1e308]))
def test_autocorrelations_agree_with_plain_floats_at_any_scale(score, seed, scale):
    f = np.random.default_rng(seed).random(9)
    signed = f - 0.3
    g, h = np.convolve(f, f), 18 * np.convolve(signed, signed) / signed.sum() ** 2
    fine = np.interp(np.linspace(0, 18, 9001), range(19), np.pad(g, 1))

    assert [
        score("autocorrelation_1", scale * f, n=9),
        score("autocorrelation_2", scale * f, n=9),
        score("autocorrelation_3", scale * signed, n=9, variant="signed"),
        score("autocorrelation_3", scale * signed, n=9, variant="absolute"),
    ] == pytest.approx(
        [18 * g.max() / f.sum() ** 2, fine @ fine / fine.sum() / g.max(), h.max(), abs(h).max()],
        rel=1e-5,
    )


def test_a_spike_is_a_triangle_not_a_box(score):
    assert score("autocorrelation_2", [0, 1, 0], n=3) == pytest.approx(2 / 3)


@given(seed=st.integers(0, 1000))
def test_overlap_follows_its_definition(score, seed):
    wave = np.random.default_rng(seed).uniform(0, 0.5, 7)
    h = 0.5 + wave - wave.mean()
    sums = [sum(h[i] * (1 - h[i + k]) for i in range(7) if 0 <= i + k < 7) for k in range(-6, 7)]
    assert score("erdos_min_overlap", h, n=7) == pytest.approx(2 / 7 * max(sums))


@given(slack=st.floats(-9e-13, 9e-13))
def test_slack_in_the_sum_gains_nothing(score, slack):
    assert score("erdos_min_overlap", [0.5 + slack] * 4, n=4) == 0.5


def test_hermite_agrees_with_numpy_where_roots_are_far_apart(score):
    series = np.array([1, 0, 0, 0, -0.02, 0, 0, 0, -0.76 / 1680])
    roots = np.polynomial.hermite.hermroots(series)
    expected = roots.real[abs(roots.imag) < 1e-9].max() ** 2 / (2 * np.pi)

    for scale in (1, -1, 1e-300, 1e300):
        assert score("uncertainty_hermite", [scale, -0.02 * scale], terms=2) == pytest.approx(
            expected
        )
    # H4 - 12·H0 is 16x²(x² - 3), whether the evaluator adds H4 or finds it given.
    assert score("uncertainty_hermite", [1], terms=1) == pytest.approx(3 / (2 * np.pi))
    assert score("uncertainty_hermite", [12, -1], terms=2) == pytest.approx(3 / (2 * np.pi))


@pytest.mark.parametrize(
    ("name", "answer", "words"),
    [
        ("autocorrelation_1", [1, -1e-300], "height 1 is negative"),
        ("autocorrelation_2", [0, 0], "sum to 0"),
        ("autocorrelation_3", [1, -1], "sum to 0"),
        ("erdos_min_overlap", [0.5, 0.5 - 1e-9], "mean height"),
        ("erdos_min_overlap", [1.1, -0.1], "leaves"),
        ("uncertainty_hermite", [0, 0], "not all be 0"),
        ("uncertainty_hermite", [1e300, 1e-300], "factor of"),
    ],
)
def test_an_unlawful_function_is_told_why(score, name, answer, words):
    with pytest.raises(Invalid, match=words):
        score(name, answer, n=2, terms=2)
