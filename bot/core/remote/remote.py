"""The one door to other hosts. It asks once, so that base and head see the same state of a moving version."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from bot.core.prose import say
from bot.core.remote import limits
from bot.core.remote.access import Access
from bot.core.remote.client import Client, address_of
from bot.core.remote.failures import AbsentError, FetchError, RefusedError
from bot.core.remote.git import fetch_commit
from bot.core.remote.helm_repository import fetch_chart
from bot.core.remote.oci import fetch_layer, fetch_oci_chart
from bot.core.remote.results import Absent, Result, Unavailable
from bot.core.source.values import Data, text_at, value_at
from bot.core.store import Store

T = TypeVar("T")

_OFFLINE = Unavailable(say("preflux is offline"))


class Remote:
    """Threads may share it. No method raises for anything that a host or a repository does."""

    def __init__(self, access: Access, store: Store) -> None:
        self._client = Client(access, store)

    @property
    def is_offline(self) -> bool:
        return self._client.access.is_offline

    def git(self, url: str, ref: Data) -> Result:
        """`ref` is a GitRepository's `spec.ref`. Its `name` may be short, or `HEAD`."""
        return self._ask(("git", url, ref), lambda: fetch_commit(self._client, url, _texts(ref, "ref")))

    def artifact(self, spec: Data) -> Result:
        """`spec` is an OCIRepository's."""
        return self._layer(spec, is_chart=False)

    def oci_chart(self, spec: Data) -> Result:
        """The chart that an OCIRepository with this `spec` holds."""
        return self._layer(spec, is_chart=True)

    def chart(self, url: str, name: str, version: str, *, insecure: bool = False) -> Result:
        """From a Helm repository at an `http(s)://` or `oci://` address. `version` may be a range, or empty."""

        def fetch() -> Result:
            if url.startswith("oci://"):
                return fetch_oci_chart(self._client, url, name, version, insecure=insecure)
            return fetch_chart(self._client, address_of(url), name, version)

        return self._ask(("chart", url, name, version, insecure), fetch)

    def file(self, url: str) -> bytes | Unavailable | Absent:
        """Absent on a 404, which is also what some hosts say of a private file."""
        found = self._file(url)
        return found[0] if isinstance(found, tuple) else found

    def file_needed_credentials(self, url: str) -> bool:
        found = self._file(url)
        return isinstance(found, tuple) and found[1]

    def _file(self, url: str) -> tuple[bytes, bool] | Unavailable | Absent:
        def fetch() -> tuple[bytes, bool]:
            address, client = address_of(url), self._client
            try:
                return client.with_login_if_needed(address, lambda it: client.current(address, it, limits.FILE_BYTES))
            except RefusedError as error:
                if error.status == 404:
                    raise AbsentError(error.reason) from None
                raise

        return self._ask(("file", url), fetch)

    def _layer(self, spec: Data, *, is_chart: bool) -> Result:
        url, insecure = text_at(spec, "url"), value_at(spec, "insecure") is True
        ref, selector = value_at(spec, "ref"), value_at(spec, "layerSelector")

        def fetch() -> Result:
            media_type = _texts(selector, "layerSelector").get("mediaType", "")
            return fetch_layer(self._client, url, _texts(ref, "ref"), media_type, insecure=insecure, is_chart=is_chart)

        return self._ask(("layer", url, ref, selector, insecure, is_chart), fetch)

    def _ask(self, question: object, fetch: Callable[[], T]) -> T | Unavailable | Absent:
        def answer() -> T | Unavailable | Absent:
            try:
                return fetch()
            except FetchError as error:
                return Unavailable(error.reason)
            except AbsentError as error:
                return error.absent

        return _OFFLINE if self.is_offline else self._client.once(repr(question), answer)


def _texts(fields: Any, name: str) -> dict[str, str]:
    """Those that are set. One that is unknown must not pass for unset, which would choose another version."""
    if fields is None:
        return {}
    if not isinstance(fields, dict) or not all(isinstance(value, str | None) for value in fields.values()):
        raise FetchError(say("its {} holds a value that is unknown or is not text", name))
    return {key: value for key, value in fields.items() if value}
