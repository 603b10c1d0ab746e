"""What `default` allows beyond the well-known hosts: those that the base branch names, and where trusted hosts lead."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from bot.core.remote.access import DEFAULT, Access
from bot.core.remote.address import Address, parse_address, ssh_as_https
from bot.core.remote.well_known import WELL_KNOWN_HOSTS


class Trust:
    """No answer depends on what was fetched before, so neither the order of fetches nor a cache can change one."""

    def __init__(self, access: Access, base_urls: Callable[[], Iterable[str]]) -> None:
        self._access, self._base_urls = access, base_urls
        self._is_default = DEFAULT in access.hosts and not access.is_offline
        self._paths: dict[str, set[str]] | None = None
        self._lock = threading.Lock()

    def allows(self, address: Address) -> bool:
        return self._access.allows(address) or self.may_refer(address)

    def may_refer(self, address: Address) -> bool:
        """Whether its host may send preflux to any other. Anyone can own a host that a wildcard matches."""
        is_well_known = address.authority in WELL_KNOWN_HOSTS
        return self._is_default and (address.is_referred or is_well_known or bool(self._paths_at(address)))

    def follow(self, address: Address, link: str) -> Address | None:
        """A redirect or a token service, which the host itself chooses."""
        target = address.follow(link)
        return target and replace(target, is_referred=self.may_refer(address))

    def chart_address(self, repository: Address, link: str) -> Address | None:
        """Strangers may put an index on the same host, so the base must name this very repository."""
        target = repository.below("").follow(link)
        is_named = self._is_default and repository.path.rstrip("/") in self._paths_at(repository)
        return target and replace(target, is_referred=is_named)

    def _paths_at(self, address: Address) -> set[str]:
        with self._lock:
            if self._paths is None:
                self._paths = {} if self._access.is_for_the_public else _paths_by_host(self._base_urls())
        return self._paths.get(address.authority, set())


def _paths_by_host(urls: Iterable[str]) -> dict[str, set[str]]:
    paths: dict[str, set[str]] = {}
    for url in urls:
        if address := parse_address(ssh_as_https(url).replace("oci://", "https://", 1)):
            paths.setdefault(address.authority, set()).add(address.path.rstrip("/"))
    return paths
