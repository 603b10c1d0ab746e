"""Lets a verdict stand while a host of charts or images is down.

A recheck then sees less than the review did. It would pass a pull request that fails, and delete its comments, only to
post them again after the next push.
"""

from __future__ import annotations

import time

from msgspec.structs import replace

from bot.github.state.verdicts import FAILED, Result, Verdict

OUTAGE_RETRY_SECONDS = 300
_LONGEST_OUTAGE_SECONDS = 3600
"""After that the check says what could not be checked."""


def verdict_during_outage(verdict: Verdict, found: Result) -> Verdict | None:
    """The old verdict, if a new outage may explain why the result differs. A new error is never held back."""
    old, now = verdict.result, time.time()
    since = verdict.outage_since or now
    is_outage = old != FAILED and found.outages - old.outages and found.errors <= old.errors
    if not is_outage or (found.errors and found.fails and not old.fails) or now >= since + _LONGEST_OUTAGE_SECONDS:
        return None
    return replace(verdict, is_final=True, checked_at=now, outage_since=since)
