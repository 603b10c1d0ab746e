"""The retry policy: what becomes of a job after each try."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace

from bot.core.errors import PrefluxError
from bot.github.client.api import PostponedError, RefusedError, TryAgainError, UnavailableError
from bot.github.job import Progress, digest
from bot.github.reviewer import Reviewer
from bot.server.jobs.queue import LeasedJob, TryOutcome
from bot.server.jobs.storage.base import StorageError
from bot.server.logs import redacted

MOST_FAILURES = 6
"""Equal ones, in a row. Failures that differ suggest that GitHub is unsteady, and the job may yet succeed."""
MOST_FAILURES_IN_ALL = 30
MOST_INTERRUPTIONS = 6
"""An analysis has a process of its own, so a worker that dies is seldom its job's fault."""
_LONGEST_DELAY_SECONDS = 300
_SHOWING_SECONDS = 30

log = logging.getLogger(__name__)


def work_on(entry: LeasedJob, reviewer: Reviewer, keep_going: Callable[[], bool] = lambda: True) -> TryOutcome:
    """End the entry, or give it a time for the next try."""
    interruptions = entry.progress.interruptions
    # Counted beforehand, since a job that kills its worker cannot count afterwards.
    entry.save(replace(entry.progress, interruptions=interruptions + 1))
    try:
        if interruptions >= MOST_INTERRUPTIONS:
            reason: str | None = f"the worker died {MOST_INTERRUPTIONS} times while it examined this change"
        else:
            reason = _review(entry, reviewer)
        if reason:
            if not keep_going():  # the signal that stops the server may have ended git or kustomize too
                raise PostponedError("the server is stopping", seconds=0)
            if entry.is_superseded():  # the failed check would go on a head that was never examined
                raise PostponedError("a newer request takes over", seconds=0)
            _give_up(entry, reviewer, reason)
    except TryAgainError as error:
        kept = interruptions if interruptions >= MOST_INTERRUPTIONS else 0
        return _put_off(entry, replace(entry.progress, interruptions=kept), error)
    entry.end()
    return TryOutcome.FAILED if reason else TryOutcome.DONE


def show_run(entry: LeasedJob, reviewer: Reviewer, now: float) -> None:
    """Creates the check run of a waiting job. A failure does not count against the job, whose worker can do that too.

    It is retried with doubling pauses: for half a minute or, for the emergency label, until a worker takes the job.
    """
    try:
        reviewer.show_run(entry)
    except PostponedError as error:
        if error.seconds:
            entry.pause_installation(error.seconds)
        return
    except (TryAgainError, PrefluxError) as error:
        log.warning("no run is shown yet: %s", error)
        waited = now - entry.lacks_run_since
        if waited < _SHOWING_SECONDS or entry.job.relabelled:
            entry.show_run_later(min(max(waited, 1), _SHOWING_SECONDS))
            return
    except StorageError:
        raise
    except Exception:
        log.exception("preflux crashed")
    entry.leave_run_to_worker()


def _put_off(entry: LeasedJob, progress: Progress, error: TryAgainError) -> TryOutcome:
    if isinstance(error, PostponedError):
        delay, outcome = error.seconds, TryOutcome.POSTPONED
        if delay:
            entry.pause_installation(delay)
    else:
        progress = _after(error, progress)
        delay = min(2 ** max(progress.repeats, progress.failures // 5), _LONGEST_DELAY_SECONDS)
        outcome = TryOutcome.RETRIED
    log.log(logging.WARNING if delay else logging.INFO, "%s; trying again in %.0f s", error, delay)
    entry.put_off(progress, delay)
    return outcome


def _after(failure: Exception, progress: Progress) -> Progress:
    trouble = digest(str(failure))
    repeats = progress.repeats + 1 if trouble == progress.trouble else 1
    return replace(progress, failures=progress.failures + 1, trouble=trouble, repeats=repeats)


def _review(entry: LeasedJob, reviewer: Reviewer) -> str | None:
    """Why preflux failed, if it did and another try is not worth the wait."""
    try:
        reviewer.bring_up_to_date(entry)
    except (PostponedError, StorageError):
        raise
    except (TryAgainError, RefusedError) as error:
        progress = _after(error, entry.progress)
        # A refusal gets a second try: a webhook can outrun the API's knowledge of what it announces.
        most_repeats = 2 if isinstance(error, RefusedError) else MOST_FAILURES
        if progress.repeats < most_repeats and progress.failures < MOST_FAILURES_IN_ALL:
            raise UnavailableError(str(error)) from error
        return str(error)
    except PrefluxError as error:
        return str(error)
    except Exception as error:
        log.exception("preflux crashed")
        return f"preflux crashed with {type(error).__name__}"  # its message could hold anything
    return None


def _give_up(entry: LeasedJob, reviewer: Reviewer, reason: str) -> None:
    """While GitHub is out of reach this fails too, so the job stays and is tried in full again."""
    log.error("no verdict: %s", reason)
    try:
        reviewer.give_up(entry, redacted(reason))
    except RefusedError as refusal:
        log.error("dropped, as the App may not write its check: %s", refusal)
