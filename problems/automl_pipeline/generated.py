"""The training tasks. None ships with a library, where a candidate could load its labels."""

from collections.abc import Callable

import numpy as np
from numpy.random import RandomState
from tasks import CLASSIFYING, Learning

Signal = Callable[[RandomState, np.ndarray], np.ndarray]
TEST_ROWS = 1000


def linear(random: RandomState, X: np.ndarray) -> np.ndarray:
    return X @ (random.normal(size=X.shape[1]) * (random.random_sample(X.shape[1]) < 0.4))


def smooth(random: RandomState, X: np.ndarray) -> np.ndarray:
    return np.sin(X[:, :4] @ random.normal(0, 0.7, (4, 5)) + random.normal(size=5)).sum(axis=1)


def rules(random: RandomState, X: np.ndarray) -> np.ndarray:
    above = X[:, random.randint(5, size=(2, 8))] > random.normal(0, 0.6, (2, 8))
    return above.all(axis=1) @ random.normal(size=8)


def draw(
    random: RandomState, signal: Signal, measure: str, rows: int, columns: int, classes: int = 2
) -> Learning:
    X = random.normal(size=(rows + TEST_ROWS, columns))
    y = signal(random, X)
    y = y / y.std() + random.normal(0, 0.3, len(y))
    if measure in CLASSIFYING:
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1]))
    # As real tables are: skewed, on all scales, in no order, and with holes.
    X[:, ::3] = np.exp(X[:, ::3])
    X = (X * 10 ** random.uniform(-2, 3, columns))[:, random.permutation(columns)]
    X[random.random_sample(X.shape) < 0.02] = np.nan
    name = f"{signal.__name__}_{'classes' if measure in CLASSIFYING else 'values'}"
    return Learning(name, measure, X, y, [(np.arange(rows), np.arange(rows, len(y)))])


def usual(random: RandomState) -> list[Learning]:
    return [
        draw(random, linear, "area_under_roc_curve", 200, 30),
        draw(random, linear, "root_mean_squared_error", 300, 20),
        draw(random, smooth, "predictive_accuracy", 600, 6, classes=3),
        draw(random, smooth, "mean_absolute_error", 500, 8),
        draw(random, rules, "predictive_accuracy", 400, 15),
        draw(random, rules, "root_mean_squared_error", 600, 10),
    ]


def train() -> list[Learning]:
    return usual(RandomState(1))
