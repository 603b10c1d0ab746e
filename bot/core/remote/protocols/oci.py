"""Artifacts and charts from an OCI registry, chosen as source-controller chooses them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from bot.core.message import msg
from bot.core.remote.access import Login
from bot.core.remote.address import Address
from bot.core.remote.archive import read_archive, read_chart
from bot.core.remote.client import Client, address_of
from bot.core.remote.protocols.registry import Registry
from bot.core.remote.results import AbsentError, Fetched, FetchError
from bot.core.remote.versions import in_range, newest_first, parse_full_version
from bot.core.source.tree import Tree
from bot.core.source.values import list_at, text_at

_CHART = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
_LEGACY_CHART = "application/tar+gzip"
_NAME = re.compile(r"(/[a-z0-9]+([._-]+[a-z0-9]+)*)+")
_STRICT_VERSION = re.compile(r"(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){2}([-+].*)?")
_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


def fetch_layer(
    client: Client, url: str, ref: Mapping[str, str], media_type: str, *, insecure: bool, is_chart: bool
) -> Fetched:
    """What an OCIRepository holds."""

    def fetch(registry: Registry) -> tuple[Tree, str]:
        reference = ref.get("digest") or _tag(registry, ref, media_type)
        manifest, digest = registry.manifest(reference, is_digest="digest" in ref)
        return _layer(client, registry, manifest, (media_type,) if media_type else (), is_chart), digest

    return _visit(client, _place(client, url, insecure), fetch)


def fetch_oci_chart(client: Client, url: str, name: str, version: str, *, insecure: bool) -> Fetched:
    """From a HelmRepository of type `oci`."""

    def fetch(registry: Registry) -> tuple[Tree, str]:
        chosen = version
        if not parse_full_version(version):
            # Helm lists only the tags that are strict versions, so none that starts with `v`.
            listed = [tag for tag in map(_as_version, registry.tags()) if _STRICT_VERSION.fullmatch(tag)]
            chosen = in_range(listed, version or "*", msg("chart {}", name))[0]
        try:
            manifest, _ = registry.manifest(chosen.replace("+", "_"))
        except AbsentError:
            offered = newest_first(filter(parse_full_version, map(_as_version, registry.tags())))
            raise AbsentError(msg("chart {} has no version {}", name, chosen), offered) from None
        return _layer(client, registry, manifest, (_CHART, _LEGACY_CHART), is_chart=True), chosen

    return _visit(client, _place(client, f"{url.rstrip('/')}/{name.strip('/')}", insecure), fetch)


def _visit(client: Client, place: Address, fetch: Callable[[Registry], tuple[Tree, str]]) -> Fetched:
    def as_seen_with(login: Login | None) -> tuple[Tree, str]:
        return fetch(client.once(("registry", place, login), lambda: Registry(client, place, login)))

    (tree, revision), is_private = client.with_login_if_needed(place, as_seen_with)
    return Fetched(tree, revision, is_private)


def _place(client: Client, url: str, insecure: bool) -> Address:
    if not url.startswith("oci://"):
        raise FetchError(msg("its address does not start with {}", "oci://"))
    place = address_of("http" + url.removeprefix("oci"))
    # A public registry speaks TLS, whatever a manifest would put up with.
    if not (insecure and client.access.names(place)):
        place = address_of("https" + url.removeprefix("oci"))
    if place.query or not _NAME.fullmatch(place.path):
        raise FetchError(msg("{} is not the name of an OCI repository", place.shown))
    if place.host in _DOCKER_HUB:
        return replace(place, host="docker.io", path=("/library" if place.path.count("/") == 1 else "") + place.path)
    return place


def _tag(registry: Registry, ref: Mapping[str, str], media_type: str) -> str:
    if "semver" not in ref:
        return ref.get("tag", "latest")
    tags, subject = registry.tags(), msg("{}", registry.place.shown)
    if pattern := ref.get("semverFilter"):
        tags, subject = _filtered(tags, pattern), msg("{}, filtered by {},", subject, pattern)
    versions = {_as_version(tag) if media_type == _CHART else tag: tag for tag in tags}
    return versions[in_range(versions, ref["semver"], subject)[0]]


def _filtered(tags: tuple[str, ...], pattern: str) -> tuple[str, ...]:
    import re2  # type: ignore[import-untyped]  # Go's dialect, and in linear time

    options = re2.Options()
    options.log_errors = False
    try:
        return tuple(filter(re2.compile(pattern, options).search, tags))
    except (re2.error, UnicodeError):
        raise FetchError(msg("the filter {} is not a valid regular expression", pattern)) from None


def _layer(client: Client, registry: Registry, manifest: Any, media_types: tuple[str, ...], is_chart: bool) -> Tree:
    for child in list_at(manifest, "manifests"):
        platform = text_at(child, "platform", "os"), text_at(child, "platform", "architecture")
        if platform in (("", ""), ("linux", "amd64")):
            manifest, _ = registry.manifest(text_at(child, "digest"), is_digest=True)
            break
    for layer in list_at(manifest, "layers"):
        if not media_types or text_at(layer, "mediaType") in media_types:
            break
    else:
        wanted = msg(" of type {}", media_types[0]) if media_types else msg("")
        raise FetchError(msg("the artifact in {} has no layer{}", registry.place.shown, wanted))
    digest, read = text_at(layer, "digest"), read_chart if is_chart else read_archive
    return client.once(("layer", registry, digest, is_chart), lambda: client.tree(registry.blob(digest), read))


def _as_version(tag: str) -> str:
    """A tag cannot hold a `+`."""
    return tag.replace("_", "+")
