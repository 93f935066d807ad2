from datetime import UTC, datetime

import pytest

from chit.agents.failures import Failure
from chit.agents.resets import reset_time

NOW = datetime(2027, 12, 30, 10, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("message", "status", "kind"),
    [
        ("anything", 500, "transient"),
        ("anything", 429, "transient"),
        ("unexpected status 503 Service Unavailable", None, "transient"),
        ("We're currently experiencing high demand", None, "transient"),
        ("API Error: Connection error.", None, "transient"),
        ("stream disconnected before completion: error sending request", None, "transient"),
        ("connect ECONNREFUSED 127.0.0.1:9", None, "transient"),
        ("Server is temporarily limiting requests (not your usage limit)", 429, "transient"),
        ("You exceeded your current quota. Please retry in 21.5s.", 429, "transient"),
        ("Quota exceeded for RequestsPerDay. Please retry in 21.5s.", 429, "quota"),
        ("You've hit your usage limit. Try again at 3:05 PM.", None, "quota"),
        ("You've hit your weekly limit · resets Jan 2, 9am", 429, "quota"),
        ("You exceeded your current quota, please check your plan", 429, "quota"),
        ("You have exhausted your capacity on this model.", 429, "quota"),
        ("Your credit balance is too low", 400, "quota"),
        ("Not logged in · Please run /login", None, "fatal"),
        ("unexpected status 401 Unauthorized: connection closed", None, "fatal"),
        ("prompt is too long: 500 tokens over the limit", 400, "fatal"),
        ("max_tokens is above what may be sent per minute", 400, "fatal"),
        ("error: unknown option --tools at line 429", None, "fatal"),
    ],
)
def test_a_failure_is_classed_by_its_status_and_words(message, status, kind):
    assert Failure(message, status).classify() == kind


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Your quota will reset after 2h3m4s.", "2027-12-30T12:03:04Z"),
        ("Try again in 1 day 2 hours 5 minutes.", "2027-12-31T12:05:00Z"),
        ("usage limit reached|1830211200", "2027-12-31T00:00:00Z"),
        ("You will regain access on 2028-01-01 at 00:00 UTC.", "2028-01-01T00:00:00Z"),
        ("limit · resets 3pm (Europe/Paris)", "2027-12-30T14:00:59Z"),
        ("limit · resets 12:30am (UTC)", "2027-12-31T00:30:59Z"),
        ("limit · resets 9:59am (UTC)", "2027-12-30T09:59:59Z"),
        ("limit · resets Jan 2 at 9am (UTC)", "2028-01-02T09:00:59Z"),
        ("or try again at Jan 3rd, 2028 3:05 PM.", "2028-01-03T15:05:59"),
        ("resets 3pm (No/Where)", None),
        ("resets Feb 31, 3pm", None),
        ("Please try again later.", None),
    ],
)
def test_the_reset_time_is_read(message, expected):
    assert reset_time(message, NOW) == (expected and datetime.fromisoformat(expected).timestamp())
