"""The one door to other hosts. It asks once, so that base and head see the same state of a moving version."""

from __future__ import annotations

from bot.core.prose import say
from bot.core.remote.access import Access
from bot.core.remote.results import Absent, Result, Unavailable
from bot.core.source.values import Data
from bot.core.store import Store

_OFFLINE = Unavailable(say("preflux is offline"))


class Remote:
    """Threads may share it. No method raises for anything that a host or a repository does."""

    def __init__(self, access: Access, store: Store) -> None:
        self._access, self._store = access, store

    def git(self, url: str, ref: Data) -> Result:
        """`ref` is a GitRepository's `spec.ref`. Its `name` may be short, or `HEAD`."""
        return _OFFLINE

    def artifact(self, spec: Data) -> Result:
        """`spec` is an OCIRepository's."""
        return _OFFLINE

    def oci_chart(self, spec: Data) -> Result:
        """The chart that an OCIRepository with this `spec` holds."""
        return _OFFLINE

    def chart(self, url: str, name: str, version: str, *, insecure: bool = False) -> Result:
        """From a Helm repository at an `http(s)://` or `oci://` address. `version` may be a range, or empty."""
        return _OFFLINE

    def file(self, url: str) -> bytes | Unavailable | Absent:
        """Absent on a 404."""
        return _OFFLINE
