"""Fetches the CRDs of a Flux that may be newer than the shipped schemas."""

from __future__ import annotations

from functools import lru_cache

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster
from bot.core.flux.objects import Object
from bot.core.flux.versions.installed import definitions_in
from bot.core.kube.schemas.admission import objections
from bot.core.kube.schemas.releases import FLUX, product_of
from bot.core.kube.schemas.serving import Apis
from bot.core.remote.remote import Remote
from bot.core.source.tree import Blob, File
from bot.core.source.values import Data

RELEASES = "https://github.com/fluxcd/flux2/releases"


def with_published_definitions(cluster: Cluster, remote: Remote) -> Cluster:
    """Those of the newest release that the cluster may run. Without them, the shipped schemas serve as before."""
    releases = cluster.installation.releases
    if remote.is_offline or not (releases.may_be_ahead(FLUX) or releases.latest(FLUX) == FLUX.newest):
        return cluster
    undefined = [
        each
        for each in cluster.objects_with_charts()
        if product_of(each.group) is FLUX and (each.group, each.kind) not in cluster.catalog.own_kinds
    ]
    apis = Apis(cluster.catalog, releases)
    if not any(releases.is_ahead(FLUX) or _is_in_question(each, apis) for each in undefined):
        return cluster
    latest = releases.flux.latest
    # A patch release changes no API.
    folder = "download/v{}.{}.0".format(*latest) if latest else "latest/download"
    data = remote.file(f"{RELEASES}/{folder}/install.yaml")
    return replace(cluster, published=_definitions(data)) if isinstance(data, bytes) else cluster


def _is_in_question(rendered: Object, apis: Apis) -> bool:
    """Whether the shipped schemas refuse it. Even a field that looks misspelt may be new in Flux."""
    if unserved := apis.unserved(rendered.api_version, rendered.kind):
        return unserved.may_be_new
    schema = apis.catalog.schema(rendered.api_version, rendered.kind)
    return bool(schema and objections(schema, rendered.data, apis.releases))


@lru_cache(maxsize=4)  # every cluster asks, on both sides and in each proof
def _definitions(data: bytes) -> tuple[Data, ...]:
    return tuple(definitions_in(File("install.yaml", Blob.of(data))))
