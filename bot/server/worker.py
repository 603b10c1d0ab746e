"""The retry policy: what becomes of a job after each try."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from bot.core.errors import PrefluxError
from bot.github.errors import PostponedError, RefusedError, TryAgainError, UnavailableError
from bot.github.reviewer import Reviewer
from bot.server.ledger import Entry
from bot.server.logs import redacted

MOST_FAILURES = 6
MOST_INTERRUPTIONS = 3
_LONGEST_DELAY_SECONDS = 300

log = logging.getLogger(__name__)


def work_on(entry: Entry, reviewer: Reviewer, keep_going: Callable[[], bool] = lambda: True) -> None:
    """End the entry, or give it a time for the next try."""
    before = entry.progress
    # Counted beforehand, since a job that kills its worker cannot count afterwards.
    entry.save(replace(before, interruptions=before.interruptions + 1))
    try:
        if before.interruptions >= MOST_INTERRUPTIONS:
            _give_up(entry, reviewer, f"the worker died {MOST_INTERRUPTIONS} times while it examined this change")
        elif reason := _review(entry, reviewer):
            if not keep_going():  # the signal that stops the server may have ended git or kustomize too
                raise PostponedError("the server is stopping", seconds=0)
            _give_up(entry, reviewer, reason)
    except TryAgainError as error:
        failures = before.failures + isinstance(error, UnavailableError)
        delay = error.seconds if isinstance(error, PostponedError) else min(2**failures, _LONGEST_DELAY_SECONDS)
        log.warning("%s: %s; trying again in %.0f s", entry.job, error, delay)
        entry.save(replace(before, heads=entry.heads, failures=failures, not_before=time.time() + delay))
    else:
        entry.end()


def _review(entry: Entry, reviewer: Reviewer) -> str | None:
    """Why preflux failed, if it did and another try is not worth the wait."""
    try:
        reviewer.bring_up_to_date(entry)
    except TryAgainError as error:
        if isinstance(error, PostponedError) or entry.progress.failures + 1 < MOST_FAILURES:
            raise
        return str(error)
    except RefusedError as error:
        if not entry.progress.failures:  # a webhook can outrun the API's knowledge of what it announces
            raise UnavailableError(str(error)) from error
        return str(error)
    except PrefluxError as error:
        return str(error)
    except Exception as error:
        log.exception("%s: preflux crashed", entry.job)
        return f"preflux crashed with {type(error).__name__}"  # its message could hold anything
    return None


def _give_up(entry: Entry, reviewer: Reviewer, reason: str) -> None:
    """While GitHub is out of reach this fails too, so the job stays and is tried in full again."""
    log.error("%s: no verdict: %s", entry.job, reason)
    try:
        reviewer.give_up(entry, redacted(reason))
    except RefusedError as refusal:
        log.error("%s: dropped, as the App may not write its check: %s", entry.job, refusal)
