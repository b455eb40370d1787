"""Has the candidate fit and predict each fold. Test labels never leave this process."""

from pathlib import Path

import numpy as np
from tasks import CLASSIFYING, Learning, constant_guess, loss

from harness import Candidate, Invalid, Task
from harness.kit import answers, heuristics, imports, instances

# scikit-learn and pandas, with what they import.
PACKAGES = """numpy scipy sklearn scikit_learn joblib threadpoolctl cloudpickle narwhals pandas
    dateutil pytz tzdata six pyarrow"""


def evaluate(candidate: Candidate, task: Task) -> dict[str, float]:
    given = instances.given(task, read, "task.xml")
    results, measures, rng = [], {}, np.random.default_rng(task.seed)
    imports.allow_only(candidate, PACKAGES.split())
    for learning in given or instances.generated(task):
        losses = []
        for fit, test in learning.folds:
            # Data sets are often sorted by class, and so the folds that list their rows are too.
            test = rng.permutation(test) if given else test
            losses.append(fold_losses(candidate, learning, fit, test))
            if given:  # One fold's training labels are another's test labels.
                candidate.reset()
                imports.allow_only(candidate, PACKAGES.split())
        own, guessing = np.mean(losses, axis=0)
        results.append(heuristics.Result(learning.name, 1 - own / guessing))
        is_share = learning.measure in CLASSIFYING
        measures[f"{learning.name}_{learning.measure}"] = 1 - own if is_share else own
    return heuristics.metrics("skill", results, heuristics.mean) | measures


def fold_losses(
    candidate: Candidate, learning: Learning, fit: np.ndarray, test: np.ndarray
) -> tuple[float, float]:
    """The candidate's, and that of a constant guess."""
    _, measure, X, y, _ = learning
    is_classes = measure in CLASSIFYING
    present, labels = np.unique(y[fit], return_inverse=True) if is_classes else ((), y[fit])
    arguments = ("solution", "Pipeline", (X[fit], labels), (X[test],))
    answer = candidate.call("harness.kit.objects:build_and_call", *arguments)
    if is_classes:
        predicted = np.zeros((len(test), y.max() + 1))
        predicted[:, present] = confidences(answer, len(test), len(present))
    else:
        predicted = answers.array(answer, [len(test)], f"{len(test)} predictions")
    guess = np.broadcast_to(constant_guess(measure, y[fit], predicted.shape[-1]), predicted.shape)
    return loss(measure, y[test], predicted), loss(measure, y[test], guess)


def confidences(answer: object, rows: int, classes: int) -> np.ndarray:
    what = f"{rows} classes, or {rows} rows of {classes} probabilities"
    if np.array(answer, dtype=object).ndim == 2:
        return answers.array(answer, [rows, classes], what)
    chosen = answers.integers(answer, [rows], what).astype(int)
    if chosen.min() < 0 or chosen.max() >= classes:
        raise Invalid(f"every class must be 0 to {classes - 1}")
    return np.eye(classes)[chosen]


def read(path: Path) -> list[Learning]:
    import openml_cache  # It needs pandas, which takes a second to load.

    return openml_cache.read(path)
