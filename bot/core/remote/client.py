"""What every kind of fetch shares: the operator's rules, redirects, logins, the cache, and asking only once."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from bot.core.disk_cache import DiskCache
from bot.core.memo import Answers
from bot.core.message import msg
from bot.core.remote import limits
from bot.core.remote.access import Access, Login, Trust
from bot.core.remote.address import Address, parse_address
from bot.core.remote.mirrors import at_mirror, doubting_absence
from bot.core.remote.results import AbsentError, DeniedError, FetchError, ThrottledError
from bot.core.source.tree import Tree

if TYPE_CHECKING:
    from bot.core.remote.transport import Reply

T = TypeVar("T")

AS_STORED = {"Accept-Encoding": "identity"}
"""For an archive, as Helm asks: GitHub Pages would gzip it again, and some hosts call its own gzip an encoding."""
THROTTLING = re.compile(r"rate.?limit|temporarily limiting", re.IGNORECASE)


class Client:
    def __init__(self, access: Access, trust: Trust, store: DiskCache, on_outage: Callable[[str], object]) -> None:
        self.access, self.trust, self.store, self._budget = access, trust, store, limits.Budget()
        self._on_outage = on_outage
        self.once = Answers(FetchError, AbsentError).once

    def tree(self, data: bytes, unpack: Callable[..., Tree], *arguments: str) -> Tree:
        """One Tree for one content."""

        def counted() -> Tree:
            self._budget.bytes.check()
            tree = unpack(data, *arguments)
            self._budget.bytes.spend(sum(len(file.blob.data) for file in tree.files.values()))
            return tree

        return self.once((unpack, hashlib.sha256(data).digest(), arguments), counted)

    def routed(self, address: Address, *, is_registry: bool = False) -> Address:
        """At its mirror, if it has one. With `is_registry`, the path is the name of an OCI repository."""
        return at_mirror(self.access.mirrors, address, is_registry=is_registry) or address

    def _admitted(self, address: Address) -> Address:
        if not self.trust.allows(address := self.routed(address)):
            raise FetchError(msg("{} is not among the allowed hosts", address.authority))
        return address

    def with_login_if_needed(self, place: Address, fetch: Callable[[Login | None], T]) -> tuple[T, bool]:
        """The result, and whether the source needs a login."""
        with doubting_absence(place := self._admitted(place)):
            try:
                return fetch(None), False
            except DeniedError as refusal:
                if not (login := self.access.login_for(place)):
                    raise
                # A mirror's login says nothing about the source.
                is_private = not isinstance(refusal, ThrottledError) and not place.stands_for
            return fetch(login), is_private

    def request(
        self,
        address: Address,
        authorization: str = "",
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        most: int = 0,
        method: str = "GET",
    ) -> Reply:
        """Each redirect is checked as the first address is."""
        from bot.core.remote.transport import Transport  # requests is slow to import

        if (target := self._admitted(address)) != address and authorization != basic(self.access.login_for(target)):
            authorization = ""  # a mirror gets only its own login
        transport = self.once("transport", lambda: Transport(self.access, self._budget))
        for _ in range(limits.REDIRECTS + 1):
            sent = {**(headers or {}), **({"Authorization": authorization} if authorization else {})}
            try:
                reply = transport.send(method, target, sent, body, most or limits.DOWNLOAD_BYTES)
            except FetchError:
                self._on_outage(target.authority)
                raise
            if reply.status >= 500 or _is_throttled(reply):
                self._on_outage(target.authority)
            if reply.status not in (301, 302, 303, 307, 308):
                return reply
            following = self.trust.follow(target, reply.headers.get("location", ""))
            if not following or (target.scheme, following.scheme) == ("https", "http"):
                raise FetchError(msg("{} redirects to an address that is not HTTPS", target.server))
            if not self.trust.allows(following := self.routed(following)):
                words = msg("{}, which is not among the allowed hosts", following.authority)
                raise FetchError(msg("{} redirects to {}", target.server, words))
            target, authorization = following, self.passed_on(authorization, address, following)
        raise FetchError(msg("{} redirects more than {} times", self.routed(address).server, limits.REDIRECTS))

    def passed_on(self, authorization: str, start: Address, target: Address) -> str:
        """A token follows a redirect only on its host. A login also stays in its path, as when GitLab adds `.git`."""
        is_for_path = authorization.startswith("Bearer ") or authorization == basic(self.access.login_for(target))
        return authorization if target.origin == self.routed(start).origin and is_for_path else ""

    def kept(
        self, place: Address, digest: str, login: Login | None, fetch: Callable[[], bytes], *, may_differ: bool = False
    ) -> bytes:
        """Cached for good, by address and login too: a digest alone must not unlock what someone else fetched."""
        key = _key(f"{self.routed(place).url} {digest} {self.trust.may_refer(place)}", login)
        if (stored := self.store.get(key)) is not None:
            return stored
        data = fetch()
        if has_digest(data, digest) if may_differ else data:
            self.store.put(key, data)
        return data

    def current(self, address: Address, login: Login | None, most: int = 0, *, is_archive: bool = False) -> bytes:
        """For what may change: the host is asked whether the cached copy is still current."""
        key = _key(f"current {self.routed(address).url}", login)
        tag, _, data = (self.store.get(key) or b"").partition(b"\n")
        headers = (AS_STORED if is_archive else {}) | ({"If-None-Match": tag.decode()} if tag else {})
        reply = self.request(address, basic(login), headers, most=most)
        if tag and reply.status == 304:
            return data
        data = body_of(reply, address)
        if (new_tag := reply.headers.get("etag", "")) and new_tag.isprintable():
            self.store.put(key, new_tag.encode() + b"\n" + data)
        return data


def address_of(url: str) -> Address:
    if address := parse_address(url):
        return address
    raise FetchError(msg("its address is not a valid HTTP or HTTPS URL"))


def basic(login: Login | None) -> str:
    return "Basic " + base64.b64encode(f"{login.user}:{login.password}".encode()).decode() if login else ""


def body_of(reply: Reply, source: Address) -> bytes:
    if reply.status == 200:
        return reply.body
    server = reply.address.server if reply.address.stands_for else source.server
    if _is_throttled(reply):
        raise ThrottledError(server, reply.status)
    if reply.status in (401, 403, 404):
        where = msg(" at its mirror" if reply.address.stands_for else "")
        reason = msg("{} is private or does not exist{} (HTTP {})", source.shown, where, reply.status)
        raise DeniedError(reason, reply.status)
    raise FetchError(msg("{} answered with HTTP {}", server, reply.status))


def _is_throttled(reply: Reply) -> bool:
    """GitHub also throttles with a 401 or a 403, and says so in a header or in the body."""
    said = reply.headers.get("x-github-edge-message", "") + reply.body[:1000].decode(errors="replace")
    return reply.status == 429 or (reply.status in (401, 403) and bool(THROTTLING.search(said)))


def json_of(data: bytes, source: Address) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise FetchError(msg("{} did not answer with JSON", source.shown)) from None


def has_digest(data: bytes, digest: str) -> bool:
    algorithm, _, expected = digest.partition(":")
    return algorithm in ("sha256", "sha512") and hashlib.new(algorithm, data).hexdigest() == expected


def _key(key: str, login: Login | None) -> str:
    """What took a login is found only with that login. The store keeps only a hash of the key."""
    return f"remote {key} {basic(login)}"
