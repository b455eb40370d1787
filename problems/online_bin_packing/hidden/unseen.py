"""The streams that agents never see."""

import numpy as np
from generated import Stream, streams, uniform, weibull
from numpy.random import RandomState


def validation() -> list[Stream]:
    random = RandomState(553_870_142)
    return uniform(random, 8, 500) + weibull(random, 4, 1000)


def holdout() -> list[Stream]:
    random, shape = RandomState(1_634_290_807), (2, 1500)
    two_peaks = np.where(random.random_sample(shape) < 0.5, 250, 450) + random.normal(0, 60, shape)
    return [
        *uniform(random, 2, 2000),
        *weibull(random, 1, 5000),
        *streams("normal", 200, random.normal(70, 25, shape)),
        *streams("lognormal", 120, random.lognormal(3.5, 0.5, shape)),
        *streams("two_peaks", 1000, two_peaks),
    ]
