"""The errors that end a command. A candidate's failure is a verdict, never one of these."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path


@dataclass(eq=False)
class UserError(Exception):
    """Bad input: one message, no traceback, exit code 2."""

    file: Path | str
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}. {self.remedy}."


class Fault(Exception):
    """The machine let us down (a full disk, a lost lease): one message, exit code 1."""


class Interrupted(Exception):
    """Work was cut short because the run is stopping, so it has no result."""


@contextmanager
def writing(place: Path, option: str) -> Iterator[None]:
    """For a file or folder that the user chose with this option."""
    try:
        yield
    except OSError as error:
        cause = f"it cannot be written ({error.strerror})"
        raise UserError(place, cause, f"Choose another place with {option}") from None


def some(names: Sequence[str]) -> str:
    """The first few, for a message."""
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A remedy for a name that is not among the choices."""
    known = sorted(choices)
    nearest = get_close_matches(word, known, n=1)
    if nearest:
        return f"Use {nearest[0]} if that is what you meant"
    return f"Use one of: {', '.join(known)}" if known else "There are none to choose from"
