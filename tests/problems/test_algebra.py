import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import Invalid

STRASSEN = {"n": 2, "m": 2, "p": 2}


def by_sets(members):
    sums = {a + b for a in members for b in members}
    differences = {a - b for a in members for b in members}
    return 1 + math.log(len(differences) / len(sums)) / math.log(2 * max(members) + 1)


@given(st.sets(st.integers(1, 40) | st.integers(1, 2**60 - 1), min_size=1, max_size=30))
def test_sums_and_differences_are_counted_exactly(score, others):
    members = [*others, 0]
    assert score("sums_differences", members) == pytest.approx(by_sets(members), abs=1e-14)


def test_a_progression_with_more_pairs_than_fit_at_once_scores_one(score):
    assert score("sums_differences", np.arange(2500) * 10**12) == 1


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([0], "expected 2 to"),
        ([1, 3], "must be 0"),
        ([-1, 0, 3], "must be 0"),
        ([0, 1, 1], "more than once"),
        ([0, 1.5], "whole"),
        ([0, 2**64], "smaller than"),
    ],
)
def test_an_unlawful_set_is_told_why(score, members, words):
    with pytest.raises(Invalid, match=words):
        score("sums_differences", members)


@pytest.fixture
def strassen(bundled):
    return (
        bundled("matmul_tensor").module("baselines/strassen_blocks/solution.py").solve(**STRASSEN)
    )


def test_a_scheme_that_scores_multiplies_matrices(score, strassen):
    u, v, w = strassen
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 2, 2))

    assert score("matmul_tensor", (u / 2, 2 * v, w), **STRASSEN) == 7
    assert (w @ (a.ravel() @ u * (b.ravel() @ v)) == (a @ b).T.ravel()).all()


def test_an_inexact_scheme_is_told_why(score, strassen):
    u, v, w = strassen
    for answer, words in [
        ((u + 1e-12, v, w), "multiple of 1/2"),
        ((u / 4, 4 * v, w), "multiple of 1/2"),
        ((u + 2.0**61, v, w), "at most 1000"),  # This would wrap round to the right tensor.
        ((u[:, 1:], v, w), "same number of columns"),
        ((u[:, 1:], v[:, 1:], w[:, 1:]), "entries of the tensor are wrong"),
    ]:
        with pytest.raises(Invalid, match=words):
            score("matmul_tensor", answer, **STRASSEN)
