"""The rule behind the priorities. reviews.csv holds `reviews(RandomState(1), 600)`."""

import numpy as np
from generated import Review
from numpy.random import RandomState


def reviews(
    random: RandomState,
    count: int,
    stars: tuple[float, ...] = (0.22, 0.1, 0.13, 0.2, 0.35),
    typical_days: float = 40,
) -> list[Review]:
    rating = 1 + random.choice(5, count, p=stars)
    length = random.lognormal(5.2 - 0.15 * rating, 0.9).astype(int) + 3
    crash = random.random_sample(count) < 0.45 / rating
    days = random.exponential(typical_days, count).astype(int)
    detail, freshness = np.minimum(length, 300) / 300, np.exp(-days / 21)
    urgency = (
        np.array([1.2, 1.4, 0.9, 0.3, 0])[rating - 1] * (0.5 + detail)
        + crash * (0.5 + 2 * freshness)
        + 0.7 * freshness
        - 0.6 * (length < 25)
        + random.normal(0, 0.35, count)
    )
    priority = 1 + np.digitize(urgency, [0.4, 1.0, 1.7, 2.6])
    columns = (rating, length, crash, days, priority)
    return [Review(*row) for row in zip(*(column.tolist() for column in columns))]


def validation() -> list[Review]:
    return reviews(RandomState(1_783_520_694), 2000)


def holdout() -> list[Review]:
    random = RandomState(429_176_085)
    after_a_bad_release = reviews(random, 1500, (0.5, 0.2, 0.1, 0.1, 0.1), typical_days=10)
    return after_a_bad_release + reviews(random, 1500, (0.1, 0.05, 0.15, 0.3, 0.4), 150)
