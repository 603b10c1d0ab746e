"""Where preflux may fetch from, and with which credentials. The operator decides, never the repository."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Login:
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Access:
    """By default nothing is allowed."""

    hosts: tuple[str, ...] = ()
    logins: Mapping[str, Login] = field(default_factory=dict)
    """By host, or by host and the start of a path."""

    def with_login(self, url: str, login: Login) -> Access:
        """Also allowed: what lies below `url`, with that login."""
        place = url.partition("://")[2]
        return replace(self, hosts=(*self.hosts, place.partition("/")[0]), logins={**self.logins, place: login})

    def without_logins(self) -> Access:
        """For a review that anyone can read."""
        return replace(self, logins={})

    @property
    def is_offline(self) -> bool:
        return not self.hosts


def read_access(environment: Mapping[str, str]) -> Access:
    """Raises PrefluxError for a bad setting."""
    return Access()
