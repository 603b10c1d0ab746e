"""Completes what the stand-in remembers with the other fields that GitHub always sends.

The tests hold these shapes against GitHub's OpenAPI description. A field that the stand-in knows nothing about gets
an empty value, or null wherever GitHub may send that, so that the App comes to rely on none of them.
"""

from __future__ import annotations

import zlib
from typing import Any

Json = dict[str, Any]

_UNSERVED = "https://github.example"
_LONG_AGO = "2020-01-01T00:00:00Z"
_TIMES = {"created_at": _LONG_AGO, "updated_at": _LONG_AGO}


def _each(names: str, value: object) -> Json:
    return dict.fromkeys(names.split(), value)


def _urls(names: str = "") -> Json:
    """`url`, and `NAME_url` for each name."""
    return {"url": _UNSERVED} | {f"{name}_url": _UNSERVED for name in names.split()}


def _resource(names: str = "") -> Json:
    return {"node_id": "node"} | _urls(names)


def _links(names: str) -> Json:
    return {"_links": _each(names, {"href": _UNSERVED})}


def _id_of(name: str) -> int:
    return zlib.crc32(name.encode())


_USER = _resource("avatar events followers following gists html organizations received_events repos starred")
_USER |= _urls("subscriptions") | {"gravatar_id": "", "site_admin": False, "type": "User"}

_REPOSITORY = (
    _resource("archive assignees blobs branches collaborators comments commits compare contents contributors")
    | _urls("deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment issue_events")
    | _urls("issues keys labels languages merges milestones notifications pulls releases stargazers statuses")
    | _urls("subscribers subscription svn tags teams trees")
    | _each("forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count", 0)
    | _each("disabled fork has_discussions has_downloads has_issues has_pages has_projects has_wiki", False)
    | _each("description homepage language license mirror_url", None)
    | {"topics": [], **_TIMES}
)

_PULL = (
    _resource("comments commits diff issue patch review_comment review_comments statuses")
    | _links("comments commits html issue review_comment review_comments self statuses")
    | _each("active_lock_reason assignee auto_merge body closed_at merge_commit_sha merged_at milestone", None)
    | _each("assignees requested_reviewers requested_teams", [])
    | {"title": "A change", "locked": False, "author_association": "MEMBER"}
)
PULL_DETAILS = (
    _each("additions changed_files comments commits deletions review_comments", 0)
    | _each("maintainer_can_modify merged", False)
    | {"mergeable": None, "mergeable_state": "unknown", "merged_by": None}
)
"""A list of pull requests leaves these out."""

DELIVERY = {"redelivery": False, "duration": 0} | _each("action installation_id repository_id", None)
FILE = _urls("blob contents raw") | _each("additions changes deletions", 0) | {"sha": "0" * 40}
COMPARISON = _urls("diff html patch permalink")


def user(known: Json | None) -> Json | None:
    """None is an account that has been deleted."""
    return known and _USER | {"id": _id_of(known["login"])} | known


def app(known: Json) -> Json:
    fixed = {"node_id": "node", "description": None, "external_url": _UNSERVED, "html_url": _UNSERVED, **_TIMES}
    return fixed | {"owner": user({"login": "owner"}), "name": "app", "permissions": {}, "events": []} | known


def installation(known: Json) -> Json:
    target = {"target_id": known["account"]["id"], "target_type": "Organization", "repository_selection": "selected"}
    return _urls("access_tokens html repositories") | _each("single_file_name suspended_by", None) | target | known


def repository(known: Json) -> Json:
    return _REPOSITORY | known


def pull(known: Json) -> Json:
    return _PULL | known


def label(name: str) -> Json:
    fixed = {"color": "ededed", "default": False, "description": "", "archived_at": None, "archived_by": None}
    return _resource() | fixed | {"id": _id_of(name), "name": name}


def issue_event(known: Json) -> Json:
    fixed = _resource() | _each("commit_id commit_url performed_via_github_app", None)
    named = {"label": {"color": "ededed"} | known["label"]} if "label" in known else {}
    return fixed | known | named | {"actor": user(known["actor"])}


def review(known: Json) -> Json:
    fixed = _resource("html pull_request") | _links("html pull_request") | {"author_association": "NONE"}
    return fixed | known | {"user": user(known.get("user"))}


def comment(known: Json) -> Json:
    fixed = _links("html pull_request self") | {"pull_request_review_id": None, "diff_hunk": "", **_TIMES}
    return review(fixed | {"original_commit_id": known.get("commit_id")} | known)


def check_run(known: Json) -> Json:
    """GitHub sends neither its annotations nor its buttons. `pull_requests` is empty, as it is for a fork."""
    shown = {name: value for name, value in known.items() if name not in ("annotations", "actions")}
    output = _each("title summary text", None) | {"annotations_url": _UNSERVED} | known["output"]
    fixed = _resource("details html") | {"check_suite": {"id": _id_of(known["head_sha"])}, "pull_requests": []}
    return fixed | shown | {"app": app(known["app"]), "output": output}


def check_suite(run: Json, commit: Json) -> Json:
    fixed = _resource("check_runs") | _each("after before head_branch", None) | {"pull_requests": [], **_TIMES}
    state = {name: run[name] for name in ("head_sha", "status", "conclusion")} | {"latest_check_runs_count": 1}
    return fixed | state | {"id": _id_of(run["head_sha"]), "app": app(run["app"]), "head_commit": event_commit(commit)}


def git_object(sha: str) -> Json:
    return _urls("html") | {"sha": sha}


def ref(name: str, sha: str) -> Json:
    return _resource() | {"ref": name, "object": _urls() | {"type": "commit", "sha": sha}}


def git_commit(known: Json) -> Json:
    """From an item of `Git.log`, as the routes under /git give it."""
    unsigned = {"verified": False, "reason": "unsigned"} | _each("payload signature verified_at", None)
    objects = {"tree": git_object(known["tree"]), "parents": [git_object(each) for each in known["parents"]]}
    return _resource("html") | known | objects | {"committer": known["author"], "verification": unsigned}


def commit(known: Json) -> Json:
    """As a comparison gives it. Its author has no account."""
    inner = git_commit(known) | {"comment_count": 0}
    outer = {name: inner.pop(name) for name in ("sha", "node_id", "html_url", "parents")}
    return _urls("comments") | outer | {"commit": inner, "author": None, "committer": None}


def event_commit(known: Json) -> Json:
    """As a webhook gives it."""
    who = {"name": known["author"]["name"], "email": known["author"]["email"]}
    named = {"id": known["sha"], "tree_id": known["tree"], "timestamp": known["author"]["date"]}
    return _urls() | named | {"message": known["message"], "author": who, "committer": who, "distinct": True}


def push(ref: str, before: str | None, after: str | None) -> Json:
    """It lists no commits, as when the branch is moved to one that GitHub already has."""
    ends = {"before": before or "0" * 40, "after": after or "0" * 40, "created": not before, "deleted": not after}
    fixed: Json = {"forced": False, "base_ref": None, "compare": _UNSERVED, "commits": [], "head_commit": None}
    return fixed | ends | {"ref": ref, "pusher": {"name": "author"}}
