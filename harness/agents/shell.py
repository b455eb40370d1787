"""Any shell command as an agent."""

import json
import math
import re
import shlex
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from harness.agents.failures import LONGEST_WAIT_SECONDS
from harness.agents.process import Command, ProcessAgent
from harness.agents.readers import json_of, tail, text_of
from harness.agents.session import Session, SessionPaths
from harness.model import Report, Spend, operator_kind, operator_traits, storable
from harness.sandbox import system
from harness.sandbox.spec import ProcessResult
from harness.search import review

_INTERPRETER = re.compile(r"(python|sh|bash|dash|zsh|node|ruby|perl)[\d.]*")
_PLAN_CHARACTERS = 3900
_UNREADABLE = re.compile(
    r"No module named|Cannot find module|cannot load such file|Can't locate|[Cc]annot open"
    r"|No such file|Permission denied"
)
_HINT = ", perhaps as the sandbox hid a file (list it under the agent's `read`)"
_COST = re.compile(r"""\b(usd|tokens|retry_after)["']?\s*:\s*["']?(\d*\.?\d+(?:[eE][-+]?\d+)?)""")


class _ReportFile(BaseModel):
    summary: str | None = None
    usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    tokens: int | None = Field(default=None, ge=0, lt=2**53)
    retry_after: float | None = Field(default=None, ge=0, le=LONGEST_WAIT_SECONDS)


class Shell(ProcessAgent):
    def check(self) -> str:
        if self.config.model_free:
            return "a script, not a language model; it costs nothing"
        return "a shell command; its cost is what it reports"

    def command(self, session: Session) -> Command:
        config = self.config
        assert config.shell is not None
        return Command(
            ["sh", "-c", config.shell],
            env=system.variables(config.env),
            read=[*script_of(config.shell), *config.read_paths],
            answers=config.answers if config.tty else None,
        )

    def report(self, result: ProcessResult, paths: SessionPaths) -> Report:
        written = _parse(text_of(paths.report))
        failure = None
        if result.returncode:
            words = tail(result.stderr) or tail(result.stdout)
            hint = _HINT if _UNREADABLE.search(words) else ""
            failure = f"exit code {result.returncode}{hint}: {words}".removesuffix(": ")
        operator = operator_kind(json_of(paths.context).get("operator", ""))
        is_answer = operator_traits(operator).only_answers
        last = tail(result.stdout, _PLAN_CHARACTERS) if is_answer else tail(result.stdout)
        summary = written.summary or last or tail(result.stderr)
        if operator == "review" and not failure:
            try:
                summary = _review(text_of(paths.report), summary)
            except (ValueError, AttributeError, RecursionError):
                failure = "its report is not a JSON object"
        spend = Spend(0.0, 0) if self.config.model_free else Spend(written.usd, written.tokens)
        report = Report(summary, failure, spend)
        if written.retry_after is None:
            return report
        retry_at = time.time() + written.retry_after
        return replace(
            report, failure=failure or "it asked to wait", trouble="outage", retry_at=retry_at
        )


def _review(report: str, summary: str) -> str:
    """In a model's words. A command that ends well and rejects nothing has accepted."""
    if why := json.loads(report.strip() or "{}", strict=False).get("reject"):
        return f"REJECT: {' '.join(str(why).split())[:_PLAN_CHARACTERS]}"
    return summary if review.answer(summary) else f"ACCEPT: {summary}"


def _parse(text: str) -> _ReportFile:
    """Neither a bad field nor broken JSON, such as a quote in the summary, may lose the cost."""
    fields: dict[str, Any] = {}
    try:
        fields = {**json.loads(text, strict=False)}
    except (ValueError, TypeError, RecursionError):
        for name, number in _COST.findall(text):
            fields[name] = max(float(number), fields.get(name, 0))
    if isinstance(summary := fields.get("summary"), str):
        fields["summary"] = storable(summary)
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        fields["tokens"] = math.ceil(fields["tokens"])
    try:
        return _ReportFile.model_validate(fields)
    except ValidationError as error:
        bad = {each["loc"][0] for each in error.errors()}
        return _ReportFile.model_validate({k: v for k, v in fields.items() if k not in bad})


def script_of(command: str) -> list[Path]:
    """The script that the command runs, which may be anywhere. No other file that it names."""
    with suppress(ValueError, IndexError, OSError):
        words = shlex.split(command)
        script = Path(words[1] if _INTERPRETER.fullmatch(Path(words[0]).name) else words[0])
        if script.is_absolute() and script.is_file() and "hidden" not in script.resolve().parts:
            return [script]
    return []
