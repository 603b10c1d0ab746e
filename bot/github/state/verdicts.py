"""What each pull request's check says, and for which commits, so that a push to the base branch need not ask GitHub.

It is kept beside the queue, and only saves requests: a pull request with no record is compared with what GitHub shows.
"""

from __future__ import annotations

import re
import time
from collections.abc import Set

from msgspec import Struct, field

from bot.core.analysis.footprint import Footprint
from bot.core.analysis.report import Diagnostic, Report
from bot.core.memo import digest_of
from bot.github.job import Attempt, Commits, digest
from bot.github.state.pulls import Pull
from bot.github.state.records import keep, recall
from bot.report.markdown.basis import BaseMove

_KEPT_SECONDS = 30 * 24 * 3600


class Result(Struct, frozen=True):
    """What a later analysis is compared with."""

    digest: str
    """Of what a check says about the change itself."""
    fails: bool = True
    """It blocks the merge, unless the emergency label is on."""
    errors: frozenset[str] = frozenset()
    """Their fingerprints, without those that only say that something was not checked."""
    outages: frozenset[str] = frozenset()
    """The hosts that did not answer."""
    footprint: Footprint | None = None

    @classmethod
    def of(cls, report: Report, outages: Set[str], footprint: Footprint | None) -> Result:
        fails = report.fails and not report.is_advisory
        errors = frozenset(each.fingerprint for each in report.errors if each.rule != "unchecked-change")
        # With no footprint, the next push of an image tag asks those hosts again.
        return cls(digest_of_report(report), fails, errors, frozenset(outages), None if outages else footprint)


FAILED = Result("failed")
"""preflux itself failed."""


class Verdict(Struct, frozen=True):
    request_id: str
    """Of the review that wrote it."""
    run_id: int
    base_branch: str
    """A digest of its name."""
    commits: Commits
    """The newest commits for which it is known to hold. The check on GitHub still names the original ones."""
    result: Result
    environment: str
    """A digest of preflux's version and the organisation's settings."""
    untouched_at: float | None
    """When it got a check and no comments, since nobody had touched it after the App was installed."""
    broken_by: BaseMove | None = None
    is_final: bool = True
    """False while a review is under way or asked for, which may change what GitHub shows."""
    checked_at: float = field(default_factory=time.time)
    outage_since: float | None = None
    """When a newer result was first set aside, because a host did not answer."""

    def is_for(self, pull: Pull) -> bool:
        return (self.commits.head, self.base_branch) == (pull.head, digest(pull.base_branch))


def digest_of_report(report: Report) -> str:
    """It has all that decides the conclusion and the title, and which finding hits which clusters.

    It leaves out what a push to the base changes in passing: old faults, totals, line numbers, the numbers in a
    message, a fix's context, the rendered diff, and how many clusters a harmless change reaches.
    """
    return digest_of(
        sorted(map(_compared_parts, report.findings)),
        sorted(each.finding.fingerprint for each in report.ignored if each.is_new),
        sorted({each.path for each in report.unchecked if not each.is_preexisting}),
        [each.kind for each in report.changes.risks] if report.changes else [],
        (report.distinct_coverage, report.unchecked_images, bool(report.settings_changes)),
        (report.is_advisory, report.is_unexamined, report.is_base_unseen, report.is_empty, report.lost_every_cluster),
    )


def _compared_parts(finding: Diagnostic) -> tuple[str, ...]:
    words = re.sub("[0-9]+", "", str(finding.message))
    return finding.fingerprint, finding.severity, words, finding.path, *finding.clusters


def recall_verdict(attempt: Attempt, number: int) -> Verdict | None:
    posted, later = (recall(attempt, _name(attempt, number, part), Verdict) for part in ("posted", "later"))
    return later if later and posted and posted.is_final and later.request_id == posted.request_id else posted


def keep_verdict(attempt: Attempt, number: int, verdict: Verdict) -> None:
    """A review writes one record and other jobs another, so that none can overwrite what was posted with older news."""
    part = "posted" if attempt.job.kind == "review" else "later"
    keep(attempt, _name(attempt, number, part), verdict, _KEPT_SECONDS)


def _name(attempt: Attempt, number: int, part: str) -> str:
    return f"verdict/{attempt.job.repository_id}/{number}/{part}"
