"""Tells from a provider's words whether a failure passes, ends the run, or is one session's own."""

import re
import time
from dataclasses import replace

from harness.model import Report, shorten
from harness.search.ensemble import ADD_CREDIT

EMPTY = "the model's answer was empty"
PAST_QUOTA = "its quota is spent, or nearly, and the agent's extra_usage is off"
NOT_UNDERSTOOD = "its output was not understood"

_STATUS = re.compile(r"(?:status|code|error|HTTP)\W{0,4}(?:code\W{0,4})?([45]\d\d)\b", re.I)
_NO_CREDIT = re.compile(r"insufficient[_ ](quota|credit|balance|funds)|credit balance", re.I)
_BAD_KEY = re.compile(
    r"authentication_?(error|failed)|unauthorized|(invalid|incorrect|missing)[_ -](x-)?api[_ -]key"
    r"|api[_ ]key[_ ](not valid|invalid)|not logged in|refresh token|(log|sign) in again"
    r"|IneligibleTierError|could not load .{0,20}credentials|invalid_grant|ExpiredToken",
    re.I,
)
_NO_MODEL = re.compile(r"model_?not_?found|NotFoundError|LLM Provider NOT provided", re.I)
_BUSY = re.compile(
    r"rate[_ ]?limit|too many requests|overloaded|usage limit|hit your .{0,20}limit|quota"
    r"|resource_exhausted|unavailable|high demand|at capacity|InternalServerError",
    re.I,
)
UNREACHABLE = re.compile(
    r"connection ?(error|refused|reset|failed)|(unable to|cannot) connect|stream disconnected"
    r"|API Error: terminated|fetch failed|error sending request|timed out"
    r"|reconnecting.*(network|websocket)",
    re.I,
)
_WAIT = re.compile(
    r"(?:again in|retry in|resets? (?:in|after)|retryDelay\W+) ?([\d.][^,\"]*)", re.I
)
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[dhms])")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
LONGEST_WAIT_SECONDS = 8 * 86400  # The longest quota is a week's.


def diagnose(report: Report, remedy: str, status: int | None = None) -> Report:
    """Reads `report.failure`, which must be a provider's words, never a model's or a tool's.

    `remedy` is for a key or login that is refused.
    """
    if (failure := report.failure) is None:
        return report
    if status is None and (found := _STATUS.search(failure)):
        status = int(found[1])
    is_busy = status is not None and (status in (408, 429) or status >= 500)
    if status == 402 or _NO_CREDIT.search(failure):
        return fatal(report, ADD_CREDIT)
    if status in (401, 403) or (not is_busy and _BAD_KEY.search(failure)):
        return fatal(report, remedy)
    if status == 404 or (not is_busy and _NO_MODEL.search(failure)):
        return fatal(report, "Check the model's name and the endpoint's address")
    may_pass = status is None and (_BUSY.search(failure) or UNREACHABLE.search(failure))
    if is_busy or may_pass or report.retry_at:
        retry_at = report.retry_at or _reset_time(failure)
        latest = time.time() + LONGEST_WAIT_SECONDS
        return replace(report, trouble="outage", retry_at=retry_at and min(retry_at, latest))
    return report


def quoted(words: str, characters: int = 600) -> str:
    """A provider's words, for a failure."""
    return shorten(" ".join(words.split()), characters)


def fatal(report: Report, remedy: str) -> Report:
    failure = f"{(report.failure or '').rstrip('. ')}. {remedy}, then run harness resume"
    return replace(report, failure=failure, trouble="fatal", retry_at=None)


def _reset_time(text: str) -> float | None:
    wait = _WAIT.search(text)
    amounts = _AMOUNT.findall(wait[1]) if wait else []
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in amounts)
    return time.time() + seconds if seconds else None
