"""Fetches the sources that are not this repository."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.flux.artifact.addresses import looks_fixed, may_be_published_by_merge, pin_of, without_credentials
from bot.core.flux.artifact.archiver import Archiver
from bot.core.flux.misspelt import misread_field
from bot.core.flux.objects import ExternalSource, Object
from bot.core.message import msg
from bot.core.remote.remote import Remote
from bot.core.remote.results import Absent, Fetched, Unavailable
from bot.core.source.tree import Tree
from bot.core.source.values import holds_unknown, mapping_at, text_at

_DECIDING = ("url", "ref", "ignore", "include", "sparseCheckout", "recurseSubmodules", "layerSelector")


class ExternalSources:
    """Fetches the sources that are not this repository. The walks of all clusters, and their threads, share it."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._archivers: dict[tuple[str, Tree], Archiver] = {}

    def fetch(self, source: Object, our_urls: Sequence[str]) -> tuple[Archiver, ExternalSource] | Unavailable | Absent:
        spec = mapping_at(source.data, "spec")
        url = text_at(spec, "url")
        if source.kind not in ("GitRepository", "OCIRepository"):
            return Unavailable(msg("preflux fetches no {}", source.kind))
        if holds_unknown([spec.get(key) for key in _DECIDING]):
            return Unavailable(msg("it depends on a variable that is made outside Git"))
        if field := misread_field(source):
            return Unavailable(msg("its field {} is not valid", field))
        if not source.is_applied:
            return Unavailable(msg("the cluster may hold it in another form"))
        is_git = source.kind == "GitRepository"
        found = self._remote.git(url, mapping_at(spec, "ref")) if is_git else self._remote.artifact(spec)
        if not isinstance(found, Fetched):
            return found
        if (key := (url, found.tree)) not in self._archivers:
            self._archivers[key] = Archiver(found.tree.at_address(without_credentials(url).rstrip("/")))
        may_catch_up = spec.get("suspend") is True or (_moves(source) and may_be_published_by_merge(source, our_urls))
        return self._archivers[key], ExternalSource(source, found.revision, may_catch_up)


def _moves(source: Object) -> bool:
    form, value = pin_of(source.data["spec"]) or ("", "")
    return form not in ("digest", "commit") and not (form == "tag" and looks_fixed(value))
