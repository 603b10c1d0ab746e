"""After a push to a followed branch, finds the open pull requests whose verdict it changes, and has those reviewed.

The API is asked only for their list. Each then takes the cheapest step that settles it:

1. Nothing is analysed if no analysis reads its files or the push's, or the push only sets other clusters' image tags.
2. It is analysed with no request to the API. That settles it if the result is what its check already says.
3. It gets a review, which writes to GitHub only what differs.

The job gives up its worker after each analysis, and goes on with the newest tip, so a burst of pushes costs one pass.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping, Sequence
from itertools import chain, count, zip_longest

from msgspec import Struct, field
from msgspec.structs import replace

from bot.core.analysis.reach import Reach
from bot.core.errors import PrefluxError
from bot.github.client.api import PostponedError, UnauthorizedError, UnavailableError
from bot.github.clones.fetch import list_branches
from bot.github.job import QUIET_SECONDS, Commits, Job
from bot.github.state.check_runs import newest_by_pull
from bot.github.state.pulls import ListedPull, Pull, list_pulls
from bot.github.state.records import keep, recall
from bot.github.state.repo import Repo, read_installed_at
from bot.github.state.verdicts import FAILED, Result, Verdict, keep_verdict, recall_verdict
from bot.github.tasks.outage import OUTAGE_RETRY_SECONDS, verdict_during_outage
from bot.github.tasks.task import Task

_TIP_SECONDS = 5
"""How long a pass goes on without asking git whether the branch has moved again."""
_PASS_SECONDS = 3600

log = logging.getLogger(__name__)


class _Stale(Struct, frozen=True):
    number: int
    verdict: Verdict
    commits: Commits
    """With the new base."""
    is_quiet: bool


class _Pass(Struct, frozen=True):
    """What one try leaves for the next."""

    request_id: str
    repo: Repo
    tip: str
    waiting: list[_Stale]
    tip_seen_at: float = field(default_factory=time.time)


class FollowBase(Task):
    def carry_out(self) -> None:
        if not (current := self._resumed() or self._begun()) or not current.waiting:
            return
        first, *rest = current.waiting
        self._settle(current.repo, first, self._result(current.repo, first.commits))
        keep(self.attempt, self.job.key, replace(current, waiting=rest), _PASS_SECONDS)
        if rest:
            raise PostponedError(f"{len(rest)} more to compare with the new base", seconds=0)

    def give_up(self, reason: str) -> None:
        """Each review then reaches its own verdict, or fails its check."""
        self._wait_out(reason)
        self._request_reviews(list_pulls(self.api, self.job))

    def _resumed(self) -> _Pass | None:
        kept = recall(self.attempt, self.job.key, _Pass)
        if not kept or kept.request_id != self.attempt.request_id:
            return None
        if time.time() < kept.tip_seen_at + _TIP_SECONDS:
            return kept
        tip = list_branches(kept.repo.clone_url, self.access.token).get(self.job.branch)
        return replace(kept, tip_seen_at=time.time()) if tip == kept.tip else None

    def _begun(self) -> _Pass | None:
        if not (listed := list_pulls(self.api, self.job)):
            return None
        repo, branch = listed[0].pull.repo, self.job.branch
        tips = list_branches(repo.clone_url, self.access.token)
        if not (tip := tips.get(branch)):
            return None
        known = {each: verdict for each in listed if (verdict := self._final_verdict(each))}
        unknown = [each for each in listed if each not in known]
        stale = {each: verdict for each, verdict in known.items() if verdict.commits.base != tip}
        if not (unknown or stale) or not self._is_followed(repo, tip, tips.get(repo.default_branch)):
            return None
        self._request_reviews(unknown, tip)
        return _Pass(self.attempt.request_id, repo, tip, self._to_analyse(repo, tip, stale) if stale else [])

    def _is_followed(self, repo: Repo, tip: str, default_tip: str | None) -> bool:
        branch = self.job.branch
        return branch == repo.default_branch or branch in self.runner.followed_branches(repo, tip, default_tip)

    def _final_verdict(self, listed: ListedPull) -> Verdict | None:
        verdict = recall_verdict(self.attempt, listed.pull.number)
        return verdict if verdict and verdict.is_final and verdict.is_for(listed.pull) else None

    def _to_analyse(self, repo: Repo, tip: str, verdicts: Mapping[ListedPull, Verdict]) -> list[_Stale]:
        """Settles those that need no analysis of their own, and puts the rest in order."""
        history = self.runner.history(repo, [tip, *(each.commits.head for each in verdicts.values())])
        stale = [
            _Stale(each.pull.number, verdict, history.merging(each.pull.head, tip), _is_untouched(each, verdict))
            for each, verdict in verdicts.items()
        ]
        # After a force push GitHub need not keep the earlier base, and a head on which preflux failed may be huge.
        recent, environment = set(history.line_to(tip)), self.runner.environment(repo)
        comparable = {
            each.number: old
            for each in stale
            if (old := each.verdict).result != FAILED and old.environment == environment
            if old.commits.base in recent and old.commits.merge_base == each.commits.merge_base
        }
        reaches = self.runner.reaches(repo, comparable, tip) if comparable else {}
        of_empty_change = self._result(repo, Commits(tip, tip, tip)) if Reach.NO_CHANGE in reaches.values() else FAILED
        waiting = []
        for each in sorted(stale, key=lambda each: each.verdict.checked_at):
            match reaches.get(each.number):
                case Reach.UNREAD:
                    self._settle(repo, each, each.verdict.result)
                case Reach.NO_CHANGE:
                    self._settle(repo, each, replace(of_empty_change, footprint=None))
                case _:  # the list is stored at each step, and the analysis gives a new footprint
                    result = replace(each.verdict.result, footprint=None)
                    waiting.append(replace(each, verdict=replace(each.verdict, result=result)))
        # Those that are likeliest to change alternate with those that have waited longest, so that none starves.
        likely = [each for each in waiting if reaches.get(each.number) is Reach.NEAR]
        return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(waiting, likely)))))

    def _result(self, repo: Repo, commits: Commits) -> Result:
        self.runner.environment(repo)  # if GitHub does not answer, that is no news about this pull request
        if commits.merge_base:
            try:
                return self.runner.result(repo, commits)
            except UnauthorizedError:
                raise
            except (PrefluxError, UnavailableError) as error:  # its review tries again, and reports it if it lasts
                log.warning("%s: %s", commits.head, error)
        return FAILED

    def _settle(self, repo: Repo, stale: _Stale, found: Result) -> None:
        old, tip = stale.verdict, stale.commits.base or ""
        if found.digest == old.result.digest:
            later = replace(old, commits=stale.commits, result=found, checked_at=time.time(), outage_since=None)
            later = replace(later, environment=self.runner.environment(repo))
        elif standing := verdict_during_outage(old, found):
            later = standing
            self._follow_base(repo, self.job.branch, tip, OUTAGE_RETRY_SECONDS)
        else:
            later = replace(old, is_final=False)
            self.attempt.add_job(self._recheck(repo, stale.number, tip, stale.is_quiet))
        keep_verdict(self.attempt, stale.number, later)

    def _request_reviews(self, listed: Sequence[ListedPull], tip: str = "") -> None:
        installed_at, delays = None, count(0, QUIET_SECONDS)
        for each in listed:
            pull, delay = each.pull, 0
            if earlier := recall_verdict(self.attempt, pull.number):
                is_quiet = _is_untouched(each, earlier)
            else:
                installed_at = installed_at or read_installed_at(self.app, self.job.installation_id)
                is_quiet = each.updated_at < installed_at
                delay = next(delays) if is_quiet and self._has_no_check(pull) else 0
            self.attempt.add_job(self._recheck(pull.repo, pull.number, tip, is_quiet), delay)

    def _has_no_check(self, pull: Pull) -> bool:
        """A check may be wrongly green, so only pull requests with none can wait. That answer is kept for an hour."""
        name = f"no-check/{pull.repo.id}/{pull.number}/{pull.head}"
        if not self.attempt.recall(name):
            if pull.number in newest_by_pull(self._runs_on(pull.repo, pull.head)):
                return False
            self.attempt.keep(name, "yes", _PASS_SECONDS)
        return True

    def _recheck(self, repo: Repo, number: int, tip: str, is_quiet: bool) -> Job:
        return Job(self.job.installation_id, repo.id, repo.name, number, quiet=is_quiet, base=tip, recheck=True)


def _is_untouched(listed: ListedPull, verdict: Verdict) -> bool:
    return listed.updated_at.timestamp() < (verdict.untouched_at or 0) and listed.pull.head == verdict.commits.head
