"""Everything that the stand-in remembers. Reviews, comments and check runs are kept as GitHub would send them."""

from __future__ import annotations

import itertools
import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from standin.faults import Fault, Flakiness
from standin.git import Git

Json = dict[str, Any]

INSTALLATION_ID = 501
"""Of the installation that exists from the start."""
PERSON = {"login": "author", "type": "User"}


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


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


@dataclass
class Installation:
    id: int
    account: str = "example"
    created_at: float = field(default_factory=time.time)
    suspended_at: float | None = None
    permissions: dict[str, str] | None = None
    """What its owner has accepted, where that is not what the App asks for."""

    def as_json(self, app: App) -> Json:
        return {
            "id": self.id,
            "app_id": app.id,
            "account": {"login": self.account},
            "permissions": self.permissions or app.permissions,
            "created_at": timestamp(self.created_at),
            "suspended_at": timestamp(self.suspended_at) if self.suspended_at else None,
        }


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
    from_deleted_fork: bool = False
    draft: bool = False
    labels: list[str] = field(default_factory=list)
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)
    """A push, a label, a comment or a review moves it, the App's too. A check run does not."""
    reviews: list[Json] = field(default_factory=list)
    comments: list[Json] = field(default_factory=list)


@dataclass
class Repository:
    id: int
    full_name: str
    web_url: str
    git: Git
    installation_id: int = INSTALLATION_ID
    private: bool = True
    archived: bool = False
    default_branch: str = "main"
    pulls: dict[int, Pull] = field(default_factory=dict)
    check_runs: list[Json] = field(default_factory=list)

    def as_json(self) -> Json:
        owner, name = self.full_name.split("/")
        return {
            "id": self.id,
            "name": name,
            "owner": {"login": owner},
            "full_name": self.full_name,
            "clone_url": f"{self.web_url}/{self.full_name}.git",
            "private": self.private,
            "visibility": "private" if self.private else "public",
            "archived": self.archived,
            "default_branch": self.default_branch,
        }

    def pull_as_json(self, pull: Pull) -> Json:
        head = {"sha": pull.head, "ref": pull.branch, "repo": None if pull.from_deleted_fork else self.as_json()}
        base = {"sha": pull.base_snapshot, "ref": pull.base_branch, "repo": self.as_json()}
        return {
            "number": pull.number,
            "state": pull.state,
            "draft": pull.draft,
            "user": PERSON,
            "labels": [{"name": label} for label in pull.labels],
            "created_at": timestamp(pull.created_at),
            "updated_at": timestamp(pull.updated_at),
            "head": head,
            "base": base,
        }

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
    ids: Iterator[int] = field(default_factory=lambda: itertools.count(1001))
    lock: threading.Lock = field(default_factory=threading.Lock)

    def repositories_of(self, installation_id: int) -> list[Repository]:
        return [each for each in list(self.repositories.values()) if each.installation_id == installation_id]
