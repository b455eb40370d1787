"""The tasks that agents never see. Their seeds are secret, so their labels cannot be redrawn."""

import numpy as np
from generated import draw, linear, rules, usual
from numpy.random import RandomState
from tasks import Learning


def products(random: RandomState, X: np.ndarray) -> np.ndarray:
    return X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3] + X[:, 4]


def shells(random: RandomState, X: np.ndarray) -> np.ndarray:
    return np.linalg.norm(X[:, :3] - random.normal(0, 0.5, 3), axis=1)


def additive(random: RandomState, X: np.ndarray) -> np.ndarray:
    return abs(X - random.normal(size=X.shape[1])) @ random.normal(size=X.shape[1])


def validation() -> list[Learning]:
    return usual(RandomState(2_087_315_946))


def holdout() -> list[Learning]:
    random = RandomState(391_640_728)
    return [
        draw(random, linear, "predictive_accuracy", 100, 50),
        draw(random, rules, "mean_absolute_error", 1500, 25),
        draw(random, products, "area_under_roc_curve", 1000, 8),
        draw(random, products, "root_mean_squared_error", 800, 6),
        draw(random, shells, "predictive_accuracy", 1200, 7, classes=4),
        draw(random, additive, "root_mean_squared_error", 700, 12),
    ]
