"""Everything that the stand-in remembers. Reviews, comments and check runs are kept as GitHub would send them."""

from __future__ import annotations

import itertools
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from difflib import SequenceMatcher
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from flask import Request, Response

from standin import shapes
from standin.faults import Fault, Flakiness
from standin.git import Git

Json = dict[str, Any]

INSTALLATION_ID = 501
"""Of the installation that exists from the start."""
PERSON = {"login": "author", "type": "User"}


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _local_time(seconds: float) -> str:
    """An installation's times can come in its owner's zone."""
    return datetime.fromtimestamp(int(seconds), timezone(timedelta(hours=6))).isoformat(timespec="milliseconds")


@dataclass
class App:
    id: int
    slug: str
    permissions: dict[str, str]
    events: list[str]
    hook_url: str | None
    """None for an App with no webhook, which is sent nothing."""
    webhook_secret: str | None = field(default_factory=lambda: secrets.token_hex(20))
    key: rsa.RSAPrivateKey = field(default_factory=lambda: rsa.generate_private_key(65537, 2048))

    @property
    def pem(self) -> str:
        form = serialization.PrivateFormat.TraditionalOpenSSL
        return self.key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()

    @property
    def user(self) -> Json:
        return {"login": f"{self.slug}[bot]", "type": "Bot"}

    def as_json(self) -> Json:
        named = {"id": self.id, "slug": self.slug, "name": self.slug}
        return shapes.app(named | {"permissions": self.permissions, "events": self.events})


@dataclass
class Installation:
    id: int
    account: str = "example"
    created_at: float = field(default_factory=time.time)
    updated_at: float | None = None
    suspended_at: float | None = None
    permissions: dict[str, str] | None = None
    """What its owner has accepted, where that is not what the App asks for."""

    def as_json(self, app: App) -> Json:
        known = {
            "id": self.id,
            "app_id": app.id,
            "app_slug": app.slug,
            "events": app.events,
            "account": shapes.user({"login": self.account}),
            "permissions": self.permissions or app.permissions,
            "created_at": _local_time(self.created_at),
            "updated_at": _local_time(self.updated_at or self.created_at),
            "suspended_at": timestamp(self.suspended_at) if self.suspended_at else None,
        }
        return shapes.installation(known)


@dataclass
class Token:
    repository_ids: list[int] | None
    """None for the whole installation."""
    permissions: dict[str, str]
    expires: float = field(default_factory=lambda: time.time() + 3600)
    installation_id: int = INSTALLATION_ID


@dataclass
class Pull:
    number: int
    branch: str
    head: str
    base_snapshot: str
    """What GitHub gives as `base.sha`: it lags, and is not the merge base."""
    base_branch: str = "main"
    state: str = "open"
    earlier_head: str = ""
    from_deleted_fork: bool = False
    from_fork: bool = False
    draft: bool = False
    labels: list[str] = field(default_factory=list)
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)
    """A push, a label, a comment or a review moves it, the App's too. A check run does not."""
    reviews: list[Json] = field(default_factory=list)
    comments: list[Json] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)
    """Labels and force pushes. A plain push leaves none."""


@dataclass
class Repository:
    id: int
    full_name: str
    web_url: str
    git: Git
    installation_id: int = INSTALLATION_ID
    private: bool = True
    archived: bool = False
    ssh_url: str = ""
    """In place of its own. Nothing is served there."""
    default_branch: str = "main"
    former_names: list[str] = field(default_factory=list)
    protected_branches: set[str] = field(default_factory=set)
    roles: dict[str, str] = field(default_factory=lambda: {PERSON["login"]: "write"})
    """By login."""
    pulls: dict[int, Pull] = field(default_factory=dict)
    check_runs: list[Json] = field(default_factory=list)

    def as_json(self) -> Json:
        owner, name = self.full_name.split("/")
        known = {
            "id": self.id,
            "name": name,
            "owner": shapes.user({"login": owner}),
            "html_url": f"{self.web_url}/{self.full_name}",
            "full_name": self.full_name,
            "clone_url": f"{self.web_url}/{self.full_name}.git",
            "ssh_url": self.ssh_url or f"git@127.0.0.1:{self.full_name}.git",
            "private": self.private,
            "visibility": "private" if self.private else "public",
            "archived": self.archived,
            "pushed_at": timestamp(self.git.pushed_at),
            "default_branch": self.default_branch,
        }
        return shapes.repository(known)

    def pull_as_json(self, pull: Pull) -> Json:
        fork = {"id": self.id + 10**6, "full_name": "stranger/fleet", "clone_url": f"{self.web_url}/stranger/fleet.git"}
        own = self.as_json()
        origin = None if pull.from_deleted_fork else own | (fork if pull.from_fork else {})
        head = {"sha": pull.head, "ref": pull.branch, "repo": origin, "user": origin and origin["owner"]}
        base = {"sha": pull.base_snapshot, "ref": pull.base_branch, "repo": own, "user": own["owner"]}
        known = {
            "id": self.id * 10**6 + pull.number,
            "number": pull.number,
            "html_url": f"{own['html_url']}/pull/{pull.number}",
            "state": pull.state,
            "draft": pull.draft,
            "user": shapes.user(PERSON),
            "labels": [shapes.label(name) for name in pull.labels],
            "created_at": timestamp(pull.created_at),
            "updated_at": timestamp(pull.updated_at),
            "head": head | {"label": pull.branch},
            "base": base | {"label": pull.base_branch},
        }
        return shapes.pull(known)

    def pull_event(self, pull: Pull, action: str) -> Json:
        ends = {"before": pull.earlier_head, "after": pull.head} if action == "synchronize" else {}
        details = self.pull_as_json(pull) | shapes.PULL_DETAILS
        return {"action": action, "number": pull.number, "pull_request": details, **ends}

    def move_head(self, pull: Pull, head: str) -> None:
        for comment in list(pull.comments):
            if comment["line"]:
                self._move(comment, pull.head, head)
        pull.earlier_head, pull.head, pull.updated_at = pull.head, head, time.time()

    def _move(self, comment: Json, old_head: str, new_head: str) -> None:
        """A comment follows its lines, and is outdated once they change."""
        old, new = (self.git.lines(head, comment["path"]) for head in (old_head, new_head))
        first, last = comment["start_line"] or comment["line"], comment["line"]
        for old_start, new_start, length in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
            if old_start < first and last <= old_start + length:
                shift = new_start - old_start
                comment.update(
                    commit_id=new_head, line=last + shift, start_line=comment["start_line"] and first + shift
                )
                return
        comment.update(line=None, start_line=None)

    def changed_files(self, pull: Pull, commit: str) -> list[Json]:
        base = self.git.merge_base(pull.base_branch, commit)
        return list(itertools.islice(self.git.changed_files(base, commit), 3000)) if base else []


@dataclass
class State:
    app: App | None = None
    codes: dict[str, tuple[App, float]] = field(default_factory=dict)
    """Registrations that wait for their conversion, and when each expires."""
    installations: dict[int, Installation] = field(
        default_factory=lambda: {INSTALLATION_ID: Installation(INSTALLATION_ID)}
    )
    tokens: dict[str, Token] = field(default_factory=dict)
    repositories: dict[str, Repository] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    flakiness: Flakiness | None = None
    requests: list[tuple[str, bytes]] = field(default_factory=list)
    """Each as "METHOD path", with its body."""
    refusals: list[str] = field(default_factory=list)
    deliveries: list[Json] = field(default_factory=list)
    """The webhooks that were sent, oldest first."""
    ids: Iterator[int] = field(default_factory=lambda: itertools.count(1001))
    lock: threading.Lock = field(default_factory=threading.Lock)
    echo: Callable[[str, Repository, Json], None] = lambda *_: None
    """Sends the webhook for something that the App did itself."""
    on_reply: Callable[[Request, Response], None] = lambda *_: None
    """Is shown each request to the API, with its reply."""
    clock_offset: float = 0
    """A test adds to it to let time pass between check runs and labels, whose times count whole seconds."""

    def now(self) -> str:
        return timestamp(time.time() + self.clock_offset)

    def repositories_of(self, installation_id: int) -> list[Repository]:
        return [each for each in list(self.repositories.values()) if each.installation_id == installation_id]
