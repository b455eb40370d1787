"""Attempts as CSV, in which no text can run as a formula."""

import csv
from collections.abc import Sequence
from typing import TextIO

from harness.ui.text import inert
from harness.ui.views import View

_COLUMNS = (
    *("attempt", "generation", "lineage", "operator", "parents", "agent", "commit", "verdict"),
    *("score", "usd", "tokens", "reason", "summary", "skills"),
)


def write_csv(attempts: Sequence[View], stream: TextIO) -> None:
    metrics = list(dict.fromkeys(name for each in attempts for name in each["metrics"]))
    # With all text in quotes, a spreadsheet that splits at semicolons finds no formula either.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow([*_COLUMNS, *(_cell(f"metric:{name}") for name in metrics)])
    for each in attempts:
        writer.writerow(
            [*(_cell(each[key]) for key in _COLUMNS), *map(each["metrics"].get, metrics)]
        )


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = " ".join(map(str, value))
    if not isinstance(value, str):
        return value
    text = inert(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
