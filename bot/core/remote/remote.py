"""The one door to other hosts. It asks once, so that base and head see the same state of a moving version.

Each protocol is imported when it is first spoken, so a run that fetches nothing loads none.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any, TypeVar, cast

from bot.core.disk_cache import DiskCache
from bot.core.memo import digest_of
from bot.core.message import msg
from bot.core.remote import limits
from bot.core.remote.access import Access, Trust
from bot.core.remote.address import source_address
from bot.core.remote.client import Client, address_of
from bot.core.remote.limits import REQUESTS_AT_ONCE
from bot.core.remote.results import (
    Absent,
    AbsentError,
    AbsentImage,
    DeniedError,
    Fetched,
    FetchError,
    Image,
    Result,
    Unavailable,
)
from bot.core.source.tree import Blob
from bot.core.source.values import Data, text_at, value_at

T = TypeVar("T")

_OFFLINE = Unavailable(msg("preflux is offline"))


class Remote:
    """Threads may share it. No method raises for anything that a host or a repository does."""

    def __init__(
        self,
        access: Access,
        store: DiskCache,
        base_urls: Callable[[], Iterable[str]] = tuple,
        on_outage: Callable[[str], object] | None = None,
    ) -> None:
        """`base_urls` gives the URLs of the base branch's sources. It is called at most once, when they matter."""
        self._client = Client(access, Trust(access, base_urls), store, on_outage or (lambda _: None))
        self._asked: dict[str, object] = {}
        self._digests: dict[str, str] = {}
        self.forward: Callable[[object], Any] | None = None
        """In a worker process it asks the parent, so that each question is still asked once, within one budget."""

    @property
    def is_offline(self) -> bool:
        return self._client.access.is_offline

    @property
    def has_catalog(self) -> bool:
        return self._client.access.catalog is not None

    def is_mirrored(self, url: str) -> bool:
        """Then a range or a branch may lead to an older version than the host itself has."""
        address = source_address(url) if self._client.access.mirrors else None
        return address is not None and self._client.routed(address) != address

    def git(self, url: str, ref: Data) -> Result:
        """`ref` is a GitRepository's `spec.ref`. Its `name` may be short, or `HEAD`."""
        return cast(Result, self.answer(("git", url, ref)))

    def artifact(self, spec: Data, *, is_chart: bool = False) -> Result:
        """`spec` is an OCIRepository's."""
        url, insecure = text_at(spec, "url"), value_at(spec, "insecure") is True
        ref, selector = value_at(spec, "ref"), value_at(spec, "layerSelector")
        return cast(Result, self.answer(("layer", url, ref, selector, insecure, is_chart)))

    def oci_chart(self, spec: Data) -> Result:
        """The chart that an OCIRepository with this `spec` holds."""
        return self.artifact(spec, is_chart=True)

    def chart(self, url: str, name: str, version: str, insecure: bool = False) -> Result:
        """From a Helm repository at an `http(s)://` or `oci://` address. `version` may be a range, or empty."""
        return cast(Result, self.answer(("chart", url, name, version, insecure)))

    def file(self, url: str) -> bytes | Unavailable | Absent:
        """Absent on a 404, which is also what some hosts say of a private file."""
        found = self.answer(("file", url))
        return cast(bytes | Unavailable | Absent, found[0] if isinstance(found, tuple) else found)

    def file_needed_credentials(self, url: str) -> bool:
        found = self.answer(("file", url))
        return isinstance(found, tuple) and found[1]

    def catalog_file(self, name: str) -> Blob | Unavailable:
        """Empty if the catalog of schemas lacks it."""
        return cast(Blob | Unavailable, self.answer(("catalog", name)))

    def image(self, repository: str, version: str) -> Image | AbsentImage | Unavailable:
        """`repository` starts with the registry's host. `version` is a tag or a digest."""
        from bot.core.remote.protocols.image import find_image

        return self._of_image(find_image, repository, version)

    def image_platforms(self, repository: str, digest: str) -> dict[str, str] | Unavailable:
        """The digest of each platform's manifest, by `os/architecture`. Empty if the image does not say."""
        from bot.core.remote.protocols.image import read_platforms

        return self._of_image(read_platforms, repository, digest)

    def image_user(self, repository: str, digest: str) -> str | Unavailable:
        from bot.core.remote.protocols.image import read_user

        return self._of_image(read_user, repository, digest)

    def _of_image(self, ask: Callable[[Client, str, str], T], repository: str, version: str) -> T | Unavailable:
        """It stays out of `answers`: only the rules of changes ask, and no cache keeps what they find."""
        if self.is_offline:
            return _OFFLINE
        try:
            return self._client.once((ask, repository, version), lambda: ask(self._client, repository, version))
        except FetchError as error:
            return Unavailable(error.reason)
        except AbsentError as error:
            return Unavailable(error.absent.reason)

    def answer(self, question: Sequence[Any]) -> object:
        """A question is plain data, so that a worker can forward it and the cache can ask it again."""

        def ask() -> object:
            try:
                return self.forward(question) if self.forward else _fetch(self._client, question)
            except FetchError as error:
                return Unavailable(error.reason)
            except AbsentError as error:
                return error.absent

        if self.is_offline and not (question[0] == "catalog" and isinstance(self._client.access.catalog, Path)):
            return _OFFLINE
        # A worker also forwards what its parent knew before the fork, since the parent notes what results rest on.
        found = self._client.once((repr(tuple(question)), self.forward), ask)
        with suppress(TypeError):  # a question with an unknown value in it is answered without any host
            self._asked[json.dumps(question)] = found
        return found

    def answers(self) -> dict[str, str]:
        """Each question so far, with a digest of its answer. Every cluster asks, and an answer never changes."""
        new = [question for question in list(self._asked) if question not in self._digests]
        self._digests |= {question: _digest(self._asked[question]) for question in new}
        return dict(self._digests)

    def still_gives(self, answers: Mapping[str, str]) -> bool:
        # These questions stay out of `answers`, or each run would hand on those for versions that are long gone.
        aside = copy(self)
        aside._asked = {}

        def is_same(question: str) -> bool:
            return _digest(aside.answer(json.loads(question))) == answers[question]

        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            return all(pool.map(is_same, answers))


def _fetch(client: Client, question: Sequence[Any]) -> object:
    match question:
        case "catalog", name:
            from bot.core.remote.protocols.catalog import fetch_schema

            return Blob.of(fetch_schema(client, name))
        case "git", url, ref:
            from bot.core.remote.protocols.git import fetch_commit

            return fetch_commit(client, url, _texts(ref, "ref"))
        case "layer", url, ref, selector, insecure, is_chart:
            from bot.core.remote.protocols.oci import fetch_layer

            media_type = _texts(selector, "layerSelector").get("mediaType", "")
            return fetch_layer(client, url, _texts(ref, "ref"), media_type, insecure=insecure, is_chart=is_chart)
        case "chart", url, name, version, insecure:
            from bot.core.remote.protocols.helm_repository import fetch_chart
            from bot.core.remote.protocols.oci import fetch_oci_chart

            if url.startswith("oci://"):
                return fetch_oci_chart(client, url, name, version, insecure=insecure)
            return fetch_chart(client, address_of(url), name, version)
    address = address_of(question[1])
    try:
        return client.with_login_if_needed(address, lambda login: client.current(address, login, limits.FILE_BYTES))
    except DeniedError as error:
        if error.status == 404:
            return Absent(error.reason)
        raise


def _digest(answer: object) -> str:
    if isinstance(answer, Fetched):
        files = sorted((name, file.blob.digest) for name, file in answer.tree.files.items())
        answer = answer.revision, answer.needed_credentials, files
    return answer.digest if isinstance(answer, Blob) else digest_of(answer)


def _texts(fields: Any, name: str) -> dict[str, str]:
    """Those that are set. One that is unknown must not pass for unset, which would choose another version."""
    if fields is None:
        return {}
    if not isinstance(fields, dict) or not all(isinstance(value, str | None) for value in fields.values()):
        raise FetchError(msg("its {} holds a value that is unknown or is not text", name))
    return {key: value for key, value in fields.items() if value}
