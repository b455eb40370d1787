"""What sessions have cost, and how they have been going."""

from collections import defaultdict
from dataclasses import dataclass

from harness.model import SessionResult, Spend

FAILURES_THAT_STOP = 3
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2, 600


@dataclass(slots=True)
class Account:
    """One agent's sessions."""

    sessions: int = 0
    spend: Spend = Spend()
    dearest: Spend = Spend()  # The most that one session has cost.
    unpriced: int = 0  # Sessions that ran, but did not say what they cost.
    uncounted: int = 0  # The same, for tokens.
    outages: int = 0  # In a row.
    paused_until: float = 0.0
    pause_reason: str | None = None


class Accounts:
    def __init__(self) -> None:
        self.by_agent: defaultdict[str, Account] = defaultdict(Account)
        self.spend = Spend()
        self.failures: list[str] = []  # Of the latest sessions, if they all failed.
        self.fatal: str | None = None

    def add(self, agent: str, result: SessionResult, at: float) -> None:
        account, report = self.by_agent[agent], result.report
        cost = report.spend
        self.spend += cost
        account.spend += cost
        if report.trouble == "fatal":
            self.fatal = report.failure
        elif report.trouble == "outage":
            # Sessions that were in flight together meet one outage, not several.
            account.outages += at >= account.paused_until
            pause = min(
                _FIRST_PAUSE_SECONDS << min(account.outages - 1, 20), _LONGEST_PAUSE_SECONDS
            )
            account.paused_until = max(account.paused_until, at + pause, report.retry_at or 0)
            account.pause_reason = report.failure
        elif result.seconds:
            self._count_session(account, result)

    def forgive(self) -> None:
        """Whoever resumes a run may have mended what was wrong."""
        self.failures, self.fatal = [], None
        for account in self.by_agent.values():
            account.outages, account.paused_until = 0, 0.0

    def _count_session(self, account: Account, result: SessionResult) -> None:
        cost, dearest = result.report.spend, account.dearest
        account.sessions += 1
        account.outages = 0
        account.unpriced += cost.usd is None
        account.uncounted += cost.tokens is None
        account.dearest = Spend(
            dearest.usd if cost.usd is None else max(cost.usd, dearest.usd or 0),
            dearest.tokens if cost.tokens is None else max(cost.tokens, dearest.tokens or 0),
        )
        if result.verdict and result.verdict.kind == "agent_failed":
            self.failures.append(result.verdict.reason or "")
        elif len(self.failures) < FAILURES_THAT_STOP:
            self.failures = []
