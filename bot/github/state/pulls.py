"""Reads a pull request, with its commits, its diff and its emergency label."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from msgspec import Struct

from bot.core.errors import PrefluxError
from bot.github.client.api import Api, RefusedError, UnauthorizedError, UnavailableError
from bot.github.job import Commits, Job
from bot.github.state.check_runs import CheckRun, label_event_of
from bot.github.state.conversation import Conversation
from bot.github.state.diff import Diff
from bot.github.state.repo import Repo, has_write_access, read_repo, read_tip

EMERGENCY_LABEL = "preflux-emergency"


class Pull(Struct, frozen=True):
    repo: Repo
    """The base's repository."""
    number: int
    is_open: bool
    head: str
    head_branch: str
    base_branch: str
    is_from_fork: bool
    has_emergency_label: bool

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Pull:
        head, base, repo = data["head"], data["base"], Repo.of(data["base"]["repo"])
        is_from_fork = (head["repo"] or {}).get("id") != repo.id  # a deleted fork is null
        is_open, has_label = data["state"] == "open", any(map(is_emergency_label, data["labels"]))
        return cls(repo, data["number"], is_open, head["sha"], head["ref"], base["ref"], is_from_fork, has_label)

    @property
    def path(self) -> str:
        return f"{self.repo.path}/pulls/{self.number}"


def is_emergency_label(label: object) -> bool:
    """Labels that differ only in case are one label to GitHub."""
    return isinstance(label, dict) and str(label.get("name")).lower() == EMERGENCY_LABEL


def find_pull(api: Api, repository: str, number: int) -> Pull | None:
    data = api.find(f"/repos/{repository}/pulls/{number}")
    return Pull.of(data) if data else None


def read_pull_of(api: Api, job: Job) -> Pull:
    """GitHub redirects a renamed repository's old name only until another repository takes it."""
    pull = find_pull(api, job.repository, int(job.subject))
    if pull and pull.repo.id == job.repository_id:
        return pull
    return Pull.of(api.get(f"{read_repo(api, job.repository_id).path}/pulls/{job.subject}"))


class ListedPull(NamedTuple):
    pull: Pull
    updated_at: datetime

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> ListedPull:
        return cls(Pull.of(data), datetime.fromisoformat(data["updated_at"]))


def list_pulls(api: Api, job: Job) -> list[ListedPull]:
    """Those that are open, into the job's branch. The job's name for the repository saves a request, if it holds."""

    def of(name: str) -> list[ListedPull]:
        listed = api.get_all(f"/repos/{name}/pulls", item=ListedPull.of, state="open", base=job.branch)
        return [each for each in listed if each.pull.is_open and each.pull.base_branch == job.branch]

    with suppress(RefusedError):
        listed = of(job.repository)
        if all(each.pull.repo.id == job.repository_id for each in listed):
            return listed
    return of(read_repo(api, job.repository_id).name)


def read_commits(api: Api, pull: Pull) -> Commits:
    """A pull request's own `base.sha` lags: it is neither the base branch's tip nor the merge base."""
    try:
        comparison = api.get(f"{pull.repo.path}/compare/{quote(pull.base_branch)}...{pull.head}", per_page=1)
    except (RefusedError, UnavailableError) as error:
        if isinstance(error, RefusedError) and error.status == 404:
            raise PrefluxError(f"GitHub finds no history that this change shares with {pull.base_branch}") from error
        if not _may_be_too_large(error) or not (tip := read_tip(api, pull.repo.name, pull.base_branch)):
            raise
        return Commits(pull.head, tip, is_compared=False)
    return Commits(pull.head, comparison["base_commit"]["sha"], comparison["merge_base_commit"]["sha"])


def read_diff(api: Api, pull: Pull, commits: Commits) -> Diff:
    """Empty if GitHub will not make it, as for a huge change: that must not cost the verdict."""
    try:
        return Diff.of(api.get_all(f"{pull.path}/files"))
    except (RefusedError, UnavailableError) as error:
        # After a comparison that worked, a server error is likely to pass, and comments at the lines are worth a wait.
        if not _may_be_too_large(error) or (isinstance(error, UnavailableError) and commits.is_compared):
            raise
        return Diff()


def _may_be_too_large(error: RefusedError | UnavailableError) -> bool:
    """Asked for a large diff, GitHub answers 422 or a server error, or does not answer in time."""
    return error.status == 422 if isinstance(error, RefusedError) else not isinstance(error, UnauthorizedError)


def read_conversation(api: Api, pull: Pull, own_login: Callable[[set[str]], str | None]) -> Conversation:
    reviews = api.get_all(f"{pull.path}/reviews")
    login = own_login({user["login"] for review in reviews if (user := review.get("user")) and user["type"] == "Bot"})
    # With no review there is no comment: each came with a review, and a review cannot be deleted.
    return Conversation.of(reviews, api.get_all(f"{pull.path}/comments"), login) if login else Conversation()


class Label(Struct, frozen=True):
    """The emergency label. With it, someone who has write access lets one head pass, whatever preflux finds."""

    event_id: int = 0
    setter: str = ""
    flaw: Literal["untraced", "no access", "other head"] | None = None

    @property
    def passes(self) -> bool:
        return self.flaw is None


def read_label(api: Api, pull: Pull, runs: Sequence[CheckRun], labelled_head: str = "") -> Label | None:
    """None if it is not on. `runs` are those on the head; `labelled_head` is what the label's webhook gave, if any."""
    if not pull.has_emergency_label:
        return None
    try:
        return _traced(api, pull, runs, labelled_head)
    except RefusedError:  # that must not cost the head its check
        return Label(flaw="untraced")


def _traced(api: Api, pull: Pull, runs: Sequence[CheckRun], labelled_head: str) -> Label:
    events = api.get_all(f"{pull.repo.path}/issues/{pull.number}/events")
    own = [event for event in events if is_emergency_label(event.get("label"))]
    if not own or own[-1]["event"] != "labeled":  # as when another label was given this name
        return Label(flaw="untraced")
    event_id, set_at, setter = own[-1]["id"], own[-1]["created_at"], (own[-1].get("actor") or {}).get("login", "")
    if not has_write_access(api, pull.repo, setter):
        return Label(event_id, setter, "no access")
    # GitHub records no head with a label, and a commit's date is its author's to choose. But a head that had a run
    # before the label was set, with no force push since that run, was the head when it was set.
    forced_at = max((event["created_at"] for event in events if event["event"] == "head_ref_force_pushed"), default="")
    is_for_head = labelled_head == pull.head or any(
        label_event_of(run.external_id) == event_id or forced_at < run.started_at < set_at
        for run in runs
        if run.pull_number == pull.number
    )
    return Label(event_id, setter, None if is_for_head else "other head")
