"""Takes secrets out of all that a session hands back, before anything is stored."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from urllib.parse import unquote

from harness.agents.readers import without_colours
from harness.agents.session import Outcome, Session
from harness.manifest import AgentConfig
from harness.model import Changes, File, Files
from harness.sandbox import system
from harness.sandbox.spec import REDACTED
from harness.store.database import database_passwords

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|AUTH|HEADERS)(_|$)", re.I
)
_PLAIN_NAME = re.compile(r"(MODEL|URL|BASE|HOST|PATH|DIR|HOME|PROXY|REGION|DEVICES|FLAGS)$", re.I)
_PASSWORD = re.compile(r"://[^/@:\s]*:([^/\s]+)@|\bpassword=([^\s&]+)")
# Between two pieces of one text, as Gemini CLI streams it.
_BETWEEN_PIECES = re.compile(
    r'","delta":true}\n{"type":"message","timestamp":"[^"]*","role":"assistant","content":"'
)
_SHORTEST = 8  # Shorter values are placeholders such as EMPTY, and ordinary words too.
_LONGEST_WORD = 14


def redacted(
    outcome: Outcome, session: Session, config: AgentConfig, others: Sequence[str] = ()
) -> Outcome:
    """`others` are the secrets that the session knew beyond the environment, such as a login."""
    secrets, seed = _all_secrets(config, others), session.slot.rules.seed
    # A value that the agent never had is in its program by chance, and must stay there.
    given = _spellings([*secret_values(system.variables(config.env), config.env), *others])
    report, breach, history = outcome.report, outcome.breach, outcome.history
    failure = report.failure and _redact_output(report.failure, secrets)
    return replace(
        outcome,
        report=replace(report, summary=_redact_output(report.summary, secrets), failure=failure),
        transcript=_redact_output(outcome.transcript, secrets),
        commands=tuple(
            tuple(_redact(each, secrets) for each in words) for words in outcome.commands
        ),
        changes=_redact_files(outcome.changes, seed, given),
        left_out=_redact_files(outcome.left_out, seed, given),
        earlier=outcome.earlier and _redact_files(outcome.earlier, seed, given),
        notebook=outcome.notebook and _redact_whole(outcome.notebook, secrets),
        history=history and history._replace(record=_redact_record(history.record, secrets)),
        answer=_redact_answer(outcome.answer, given),
        verified=_redact_answer(outcome.verified, given),
        breach=breach and replace(breach, reason=breach.reason and _redact(breach.reason, secrets)),
    )


def redacted_output(output: str, config: AgentConfig, others: Sequence[str] = ()) -> str:
    """The same for the transcript of a session that is still at work."""
    return _redact_output(output, _all_secrets(config, others))


def _redact_output(output: str, secrets: list[str]) -> str:
    """Views drop colour codes and join pieces, which would mend a secret that those had split."""
    return _redact(_BETWEEN_PIECES.sub("", without_colours(output)), secrets)


def _all_secrets(config: AgentConfig, others: Sequence[str]) -> list[str]:
    return _spellings([*secret_values(os.environ, config.env), *database_passwords(), *others])


def for_record(variables: Mapping[str, str], others: Iterable[str]) -> tuple[str, ...]:
    """What to keep out of output that is yet to be parsed, where a number may be part of a cost."""
    secrets = _spellings([*secret_values(variables, variables), *others])
    return tuple(each for each in secrets if not (_is_word(each) or each.isdigit()))


def _redact_record(record: str, secrets: list[str]) -> str:
    """Even if a CLI can then no longer load it. Some keep JSON in a string of their JSON."""
    return _redact(record, _spellings(secrets))


def secret_values(variables: Mapping[str, str], passed: Iterable[str] = ()) -> Iterable[str]:
    """The secrets in these variables. `passed` are those that the user named for an agent."""
    for name, value in variables.items():
        is_secret = _SECRET_NAME.search(name) or (name in passed and not _PLAIN_NAME.search(name))
        if is_secret and not (value.startswith("/") and os.path.exists(value)):
            yield value.strip()
        if "@" in value or "password=" in value:
            for password in map("".join, _PASSWORD.findall(value)):
                yield from (password, unquote(password))


def _spellings(values: Iterable[str]) -> list[str]:
    """Longest first, since one may hold another."""
    forms = {form for each in values for form in (each, json.dumps(each)[1:-1], *each.split("\n"))}
    return sorted((each for each in forms if len(each) >= _SHORTEST), key=len, reverse=True)


def _redact(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, REDACTED)
    return _redact_stumps(text, secrets)


def _redact_stumps(text: str, secrets: list[str]) -> str:
    """Output is cut to size before it gets here, and a cut may fall inside a secret."""
    pieces = re.split(r"(\n\[\.\.\. \d+ \w+ cut \.\.\.\]\n)", text)
    for index in range(0, len(pieces), 2):
        for secret in secrets:
            piece = pieces[index]
            if (at := secret.find(piece[:_SHORTEST])) > 0 and piece.startswith(secret[at:]):
                piece = REDACTED + piece[len(secret) - at :] if len(piece) >= _SHORTEST else piece
            if (at := piece.rfind(secret[:_SHORTEST])) >= 0 and secret.startswith(piece[at:]):
                piece = piece[:at] + REDACTED
            pieces[index] = piece
    return "".join(pieces)


def _is_word(secret: str) -> bool:
    """A placeholder key such as "anything" is also a word that a program may need."""
    return secret.isalpha() and len(secret) < _LONGEST_WORD


def _redact_whole(files: Files, secrets: list[str]) -> Files:
    return {path: file for path, file in _redact_files(files, {}, secrets).items() if file}


def _redact_answer(answer: bytes, secrets: list[str]) -> bytes:
    return _redact_whole({"": File(answer)}, secrets)[""].content


def _redact_files(changes: Changes, seed: Files, secrets: list[str]) -> Changes:
    secrets = [each for each in secrets if not _is_word(each)]
    cleaned = {}
    for path, file in changes.items():
        original = seed.get(path)
        for secret in secrets if file else ():
            raw = os.fsencode(secret)
            if not original:
                path = path.replace(secret, REDACTED)
            # What the seed itself holds is the user's own text, which must keep working.
            if file and raw in file.content and not (original and raw in original.content):
                file = File(file.content.replace(raw, REDACTED.encode()), file.executable)
        cleaned[path] = file
    return cleaned
