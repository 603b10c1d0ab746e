"""Everything that the stand-in remembers. Reviews, comments and check runs are kept as GitHub would send them."""

from __future__ import annotations

import itertools
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from flask.typing import ResponseReturnValue

from standin.git import Git

Json = dict[str, Any]

INSTALLATION_ID = 501
PERSON = {"login": "author", "type": "User"}


@dataclass
class App:
    id: int
    slug: str
    permissions: dict[str, str]
    events: list[str]
    hook_url: str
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
class Token:
    repository_ids: list[int] | None
    """None for the whole installation."""
    permissions: dict[str, str]
    expires: float = field(default_factory=lambda: time.time() + 3600)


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
    reviews: list[Json] = field(default_factory=list)
    comments: list[Json] = field(default_factory=list)


@dataclass
class Repository:
    id: int
    full_name: str
    web_url: str
    git: Git
    pulls: dict[int, Pull] = field(default_factory=dict)
    check_runs: list[Json] = field(default_factory=list)

    def as_json(self) -> Json:
        clone_url = f"{self.web_url}/{self.full_name}.git"
        return {"id": self.id, "full_name": self.full_name, "clone_url": clone_url, "private": True}

    def pull_as_json(self, pull: Pull) -> Json:
        head = {"sha": pull.head, "ref": pull.branch, "repo": None if pull.from_deleted_fork else self.as_json()}
        base = {"sha": pull.base_snapshot, "ref": pull.base_branch, "repo": self.as_json()}
        return {"number": pull.number, "state": pull.state, "user": PERSON, "head": head, "base": base}

    def changed_files(self, pull: Pull, commit: str) -> list[Json]:
        base = self.git.merge_base(pull.base_branch, commit)
        return list(itertools.islice(self.git.changed_files(base, commit), 3000)) if base else []


@dataclass(frozen=True)
class Fault:
    """Used once, on the next request whose "METHOD path" matches `pattern`."""

    pattern: str
    answer: Callable[[], ResponseReturnValue | None]
    """None lets the real answer through."""
    after: bool = False
    """The request takes effect first."""


@dataclass
class State:
    app: App | None = None
    codes: dict[str, tuple[App, float]] = field(default_factory=dict)
    """Registrations that wait for their conversion, and when each expires."""
    tokens: dict[str, Token] = field(default_factory=dict)
    repositories: dict[str, Repository] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    requests: list[tuple[str, bytes]] = field(default_factory=list)
    """Each as "METHOD path", with its body."""
    refusals: list[str] = field(default_factory=list)
    ids: Iterator[int] = field(default_factory=lambda: itertools.count(1001))
    lock: threading.Lock = field(default_factory=threading.Lock)
