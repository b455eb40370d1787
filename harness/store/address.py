"""The URL of the PostgreSQL database that holds the runs, and keeping its password private."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from harness.errors import UserError

VARIABLE = "HARNESS_DB"
# Stricter than libpq, which would take the end of a password with @ or / for a host, and print it.
_URL = re.compile(r"postgres(ql)?://(?P<user>[^@/]*@)?(?P<place>[^@?]*)(\?[^@]*)?")
_PASSWORD = re.compile(r"://[^:@/]*:([^@/]+)@|[?&](?:ssl)?password=([^&]+)")


def url() -> str | None:
    """None means SQLite: a file in each run's folder."""
    given = os.environ.get(VARIABLE, "").strip()
    if given and not _URL.fullmatch(given):
        raise malformed()
    return given or None


def malformed() -> UserError:
    return UserError(
        f"--db or {VARIABLE}",
        "this is not a PostgreSQL URL",
        "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @, / or % in the password "
        "as %40, %2F or %25",
    )


def shown(address: str) -> str:
    """For messages: without the user, the password and the options."""
    parts = _URL.fullmatch(address)
    return f"postgresql://{parts['place'] if parts else ''}"


def passwords() -> list[str]:
    """As they are written in the URL, and as the server gets them."""
    written = [each[each.lastindex or 0] for each in _password_matches()]
    found = [*written, *map(unquote, written), os.environ.get("PGPASSWORD", "")]
    return list(dict.fromkeys(filter(None, found)))


def wipe_from_command_line(address: str) -> None:
    """Other users can read it, and so can agents where a sandbox gets no /proc of its own."""
    import ctypes

    with suppress(OSError):
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        start, end = int(fields[45]), int(fields[46])
        arguments, secret = ctypes.string_at(start, end - start), os.fsencode(address)
        ctypes.memmove(start, arguments.replace(secret, b"*" * len(secret)), end - start)


def refuse_exposed_password(as_agents_read: Callable[[Path], str]) -> None:
    """A wrapper such as `timeout` or `uv run` keeps the command that it was given on show."""
    needles = [each[0] for each in _password_matches()]

    def shows_it(text: str) -> bool:
        return any(needle in text for needle in needles)

    for path in Path("/proc").glob("[0-9]*/cmdline") if needles else ():
        with suppress(OSError):
            if shows_it(os.fsdecode(path.read_bytes())) and shows_it(as_agents_read(path)):
                raise UserError(
                    f"process {path.parent.name} ({path.with_name('comm').read_text().strip()})",
                    "its command line shows the database's password, which agents could read",
                    f"Put the password in ~/.pgpass, or export {VARIABLE} before you give the "
                    "command",
                )


def _password_matches() -> list[re.Match[str]]:
    return list(_PASSWORD.finditer(os.environ.get(VARIABLE, "").strip()))
