"""A learning task, and its loss."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

CLASSIFYING = ("predictive_accuracy", "area_under_roc_curve")
REGRESSING = ("root_mean_squared_error", "mean_absolute_error")


class Learning(NamedTuple):
    name: str
    measure: str  # In OpenML's words.
    X: np.ndarray
    y: np.ndarray
    folds: list[tuple[np.ndarray, np.ndarray]]  # The rows to fit, and the rows to predict.


def loss(measure: str, truth: np.ndarray, predicted: np.ndarray) -> float:
    """For classes, `predicted` has a column for each."""
    match measure:
        case "root_mean_squared_error":
            return float(np.sqrt(np.mean((predicted - truth) ** 2)))
        case "mean_absolute_error":
            return float(np.mean(abs(predicted - truth)))
        case "predictive_accuracy":
            return float(np.mean(predicted.argmax(axis=1) != truth))
    classes, counts = np.unique(truth, return_counts=True)
    areas = [area(truth == each, predicted[:, each]) for each in classes]
    return float(1 - np.average(areas, weights=counts))


def area(is_member: np.ndarray, confidence: np.ndarray) -> float:
    """Under the ROC curve of one class against the rest."""
    members, others = is_member.sum(), (~is_member).sum()
    wins = rankdata(confidence)[is_member].sum() - members * (members + 1) / 2
    return wins / (members * others) if others else 0.5


def constant_guess(measure: str, y: np.ndarray, classes: int) -> np.ndarray:
    if measure in CLASSIFYING:
        return np.bincount(y, minlength=classes)
    return np.median(y) if measure == "mean_absolute_error" else y.mean()
