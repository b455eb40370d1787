"""The URL of the PostgreSQL database that holds the runs, and keeping its password private."""

import os
import re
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
    """Every process on a machine, a sandboxed one too, can read another's command line."""
    import ctypes

    with suppress(OSError):
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        start, end = int(fields[45]), int(fields[46])
        arguments, secret = ctypes.string_at(start, end - start), os.fsencode(address)
        ctypes.memmove(start, arguments.replace(secret, b"*" * len(secret)), end - start)


def refuse_exposed_password() -> None:
    """A wrapper such as `timeout` or `uv run` keeps the command that it was given on show."""
    needles = [os.fsencode(each[0]) for each in _password_matches()]
    for path in Path("/proc").glob("[0-9]*/cmdline") if needles else ():
        with suppress(OSError):
            if any(needle in path.read_bytes() for needle in needles):
                raise UserError(
                    f"process {path.parent.name} ({path.with_name('comm').read_text().strip()})",
                    "its command line shows the database's password, which agents could read",
                    f"Put the password in ~/.pgpass, or export {VARIABLE} before you give the "
                    "command",
                )


def _password_matches() -> list[re.Match[str]]:
    return list(_PASSWORD.finditer(os.environ.get(VARIABLE, "").strip()))
