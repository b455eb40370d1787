"""Reads a task as the `openml` package stores it: tasks/ID/task.xml beside datasets/ID/."""

from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from tasks import CLASSIFYING, REGRESSING, Learning

from harness.errors import UserError
from harness.kit import instances

try:
    import arff
    import pandas as pd
except ImportError as error:
    remedy = "Install it: pip install 'evolve-harness[automl]'"
    raise UserError("params.instances", f"reading it needs {error.name}", remedy) from None

MAX_CELLS = 20_000_000


def read(path: Path) -> list[Learning]:
    task = fields(path)
    if not task("data_set_id") or not task("target_feature"):
        raise ValueError("it is no task of supervised classification or regression")
    folder, target = (
        path.parents[2] / "datasets" / task("data_set_id")[0],
        task("target_feature")[0],
    )
    table = data_set(folder)
    if target not in table or table[target].isna().any():
        raise ValueError(f"its target {target} is missing from some or all rows")
    is_classes = "classification" in "".join(task("task_type")).lower()
    known, labels = CLASSIFYING if is_classes else REGRESSING, table.pop(target)
    if (measure := [*task("evaluation_measure"), known[0]][0]) not in known:
        raise ValueError(f"its measure is {measure}, and only {' and '.join(known)} are supported")
    y = pd.factorize(labels, sort=True)[0] if is_classes else labels.to_numpy(float)
    words = table.select_dtypes(exclude=["number", "bool"])
    if len(table) * (table.shape[1] + words.nunique().sum()) > MAX_CELLS:
        raise ValueError(f"its data set has more than {MAX_CELLS:,} cells, a category to a column")
    X = pd.get_dummies(table, columns=list(words)).to_numpy(float, na_value=np.nan)
    splits = folds(path.with_name("datasplits.arff"), len(y))
    return [Learning(f"task_{path.parent.name}", measure, X, y, splits)]


def data_set(folder: Path) -> pd.DataFrame:
    if parquet := next(folder.glob("*.pq"), None):
        table = pd.read_parquet(parquet)
    else:
        table = read_arff(folder / "dataset.arff")
    if (description := folder / "description.xml").exists():
        said = fields(description)
        table = table.drop(
            columns=said("row_id_attribute") + said("ignore_attribute"), errors="ignore"
        )
    return table


def folds(path: Path, rows: int) -> list[tuple[np.ndarray, np.ndarray]]:
    table, found = read_arff(path), []
    if not {"type", "rowid", "repeat", "fold"} <= set(table):
        raise ValueError(f"{path.name} needs the columns type, rowid, repeat and fold")
    for _, fold in table.groupby(["repeat", "fold"]):
        fit, test = (fold.rowid[fold.type == kind].to_numpy(int) for kind in ("TRAIN", "TEST"))
        if not (len(fit) and len(test) and fold.rowid.between(0, rows - 1).all()):
            raise ValueError(f"a fold of {path.name} is empty, or has rows that the data set lacks")
        if np.isin(test, fit).any():
            raise ValueError(f"a fold of {path.name} tests on rows that it trains on")
        found.append((fit, test))
    return found


def read_arff(path: Path) -> pd.DataFrame:
    try:
        content = arff.loads(instances.text(path))
    except FileNotFoundError:
        raise ValueError(f"{'/'.join(path.parts[-3:])} is missing") from None
    except arff.ArffException as error:
        raise ValueError(f"{path.name}: {error}") from None
    table = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    numeric = [
        name for name, kind in content["attributes"] if kind in ("NUMERIC", "REAL", "INTEGER")
    ]
    return table.astype(dict.fromkeys(numeric, float))


def fields(path: Path) -> Callable[[str], list[str]]:
    """Gives the texts of the elements with a name."""
    try:
        root = ElementTree.parse(path)
    except ElementTree.ParseError as error:
        raise ValueError(f"{path.name} is not XML ({error})") from None
    return lambda name: [each.text.strip() for each in root.findall(f".//{{*}}{name}") if each.text]
