import time

import pytest

from harness.agents.troubles import diagnose
from harness.model import Report


@pytest.mark.parametrize(
    ("words", "status", "trouble", "seconds"),
    [
        ("Overloaded", 529, "outage", None),
        ("unexpected status 503 Service Unavailable", None, "outage", None),
        ("Rate limit reached. Please try again in 1m30s.", 429, "outage", 90),
        ("Your quota will reset after 2h3m.", None, "outage", 7380),
        ("litellm.APIConnectionError: Connection error.", None, "outage", None),
        ("insufficient_quota: check your plan", 429, "fatal", None),
        ("API key not valid. Please pass a valid API key.", 400, "fatal", None),
        ("There is no such model", 404, "fatal", None),
        ("The prompt has 429000 tokens, more than the quota of a request", 400, None, None),
        ("Segmentation fault", None, None, None),
    ],
)
def test_a_providers_words_say_whether_to_wait_or_to_stop(words, status, trouble, seconds):
    before = time.time()

    report = diagnose(Report(failure=words), "Mend it", status)

    assert report.trouble == trouble
    if seconds:
        assert before + seconds <= report.retry_at <= time.time() + seconds
    else:
        assert report.retry_at is None
