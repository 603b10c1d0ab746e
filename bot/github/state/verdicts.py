"""What each pull request's check says, and for which commits, so that a push to the base branch need not ask GitHub.

It is kept beside the queue, and only saves requests: a pull request with no record is compared with what GitHub shows.
"""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TypeVar

from msgspec import DecodeError, Struct, field, json

from bot.core.analysis.report import Diagnostic, Report
from bot.core.memo import digest_of
from bot.github.job import Attempt, Commits
from bot.report.markdown.basis import BaseMove

T = TypeVar("T")

FAILED = "failed"
"""In place of a digest: preflux itself failed."""
_KEPT_SECONDS = 30 * 24 * 3600


class Verdict(Struct, frozen=True):
    request_id: str
    """Of the review that wrote it."""
    run_id: int
    base_branch: str
    """A digest of its name."""
    commits: Commits
    """The newest for which it is known to hold. The check names those for which it was made."""
    digest: str
    environment: str
    """A digest of preflux's version and the organisation's settings."""
    untouched_at: float | None
    """When it got a check and no comments, since nobody had touched it after the App was installed."""
    broken_by: BaseMove | None = None
    is_final: bool = True
    """False while a review is under way or asked for, which may change what GitHub shows."""
    checked_at: float = field(default_factory=time.time)


def digest_of_report(report: Report) -> str:
    """Of what a check says about the change itself.

    It leaves out what differs with almost any push to the base: old faults, totals, and the rendered diff's text.
    """
    return digest_of(
        [_essence(each) for each in report.findings],
        sorted(each.finding.fingerprint for each in report.ignored if each.is_new),
        sorted(each.path for each in report.unchecked if not each.is_preexisting),
        [(each.kind, each.clusters) for each in report.changes.risks] if report.changes else [],
        (report.coverage, report.distinct_coverage, report.unchecked_images, bool(report.settings_changes)),
        (report.is_advisory, report.is_base_unseen, report.is_empty, report.lost_every_cluster),
    )


def _essence(finding: Diagnostic) -> object:
    place = finding.path, finding.line, finding.end_line, finding.clusters
    return finding.fingerprint, finding.severity, str(finding.message), place, finding.fix and finding.fix.hunks


def recall_verdict(attempt: Attempt, number: int) -> Verdict | None:
    posted, later = (recall(attempt, _name(attempt, number, part), Verdict) for part in ("posted", "later"))
    return later if later and posted and posted.is_final and later.request_id == posted.request_id else posted


def keep_verdict(attempt: Attempt, number: int, verdict: Verdict) -> None:
    """Only its review records what was posted, so that a job beside it cannot overwrite that with older news."""
    part = "posted" if attempt.job.kind == "review" else "later"
    keep(attempt, _name(attempt, number, part), verdict)


def _name(attempt: Attempt, number: int, part: str) -> str:
    return f"verdict/{attempt.job.repository_id}/{number}/{part}"


def keep(attempt: Attempt, name: str, record: object, seconds: float = _KEPT_SECONDS) -> None:
    attempt.keep(name, json.encode(record).decode(), seconds)


def recall(attempt: Attempt, name: str, kind: type[T]) -> T | None:
    with suppress(DecodeError):  # there is none, or another release wrote it
        return json.decode(attempt.recall(name) or "", type=kind)
    return None
