"""Fetches schemas: for the kinds that nothing in a cluster defines, and for a Flux that is newer than preflux."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster
from bot.core.flux.gaps import Gap, source_file_of
from bot.core.flux.objects import Object
from bot.core.flux.versions import definitions_in
from bot.core.kube.schemas.admission import schema_violations
from bot.core.kube.schemas.releases import FLUX, product_of
from bot.core.kube.schemas.serving import Apis
from bot.core.kube.schemas.shape import RULES
from bot.core.kube.schemas.stock import shipped
from bot.core.message import Message, msg
from bot.core.remote.limits import REQUESTS_AT_ONCE
from bot.core.remote.remote import Remote
from bot.core.remote.results import Unavailable
from bot.core.settings.model import FILE_NAME, Settings
from bot.core.source.tree import ROOT, Blob, File, Tree, join, parent
from bot.core.source.values import Data, list_at, text_at

_FIELD = re.compile(r"\{\{\s*\.(\w+)\s*\}\}")
_CUSTOM_KIND = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+/[a-z0-9]+ [A-Za-z0-9]+")
# Of a location that names no file: the CRDs-catalog's layout, and the one that kubeconform assumes.
_LAYOUTS = (
    "{{.Group}}/{{.ResourceKind}}_{{.ResourceAPIVersion}}.json",
    "{{.NormalizedKubernetesVersion}}-standalone{{.StrictSuffix}}/{{.ResourceKind}}{{.KindSuffix}}.json",
)
_MOST_FROM_CATALOG = 500
RELEASES = "https://github.com/fluxcd/flux2/releases"


def with_fetched_schemas(cluster: Cluster, settings: Settings, tree: Tree, remote: Remote) -> Cluster:
    cluster = _with_located(_with_published_definitions(cluster, remote), settings.schemas, tree, remote)
    return _with_public(cluster, remote) if settings.catalog and remote.has_catalog else cluster


def _with_located(cluster: Cluster, locations: Sequence[str], tree: Tree, remote: Remote) -> Cluster:
    """The first location that has a kind gives its schema."""
    wanted, located, complaints = _undefined_kinds(cluster) if locations else [], [], {}
    for location in locations:
        if location == "default":  # kubeconform's name for the built-in kinds
            continue
        if flaw := _flaw(location, tree):
            complaints[location] = flaw
            continue
        for template in (
            [location] if location.endswith("json") else [f"{location.rstrip('/')}/{it}" for it in _LAYOUTS]
        ):
            with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
                lookups = {kind: pool.submit(_look_up, _filled(template, *kind), tree, remote) for kind in wanted}
            for kind, lookup in lookups.items():
                if isinstance(found := lookup.result(), Message):
                    complaints.setdefault(location, found)
                elif found is not None:
                    located.append(_definition(*kind, found))
                    wanted.remove(kind)
    gaps = [Gap(FILE_NAME, msg("schemas at {} were not read: {}", _shown(at), why)) for at, why in complaints.items()]
    return replace(cluster, located=tuple(located), gaps=(*cluster.gaps, *gaps)) if located or gaps else cluster


def _with_public(cluster: Cluster, remote: Remote) -> Cluster:
    """From the catalog, for the kinds that still have no schema."""
    wanted = [kind for kind in _undefined_kinds(cluster) if not cluster.catalog.schema(*kind)][:_MOST_FROM_CATALOG]
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        answers = list(pool.map(remote.catalog_file, (_filled(_LAYOUTS[0], *kind) for kind in wanted)))
    public, gaps = list[Data](), list[Gap]()
    for kind, answer in zip(wanted, answers, strict=True):
        if not isinstance(answer, Unavailable):
            public += [_definition(*kind, schema)] if (schema := _schema(answer.data)) else []
        elif not gaps:
            first = next(each for each in cluster.objects_with_charts() if (each.api_version, each.kind) == kind)
            gaps.append(Gap(source_file_of(first), msg("the catalog of schemas was not read: {}", answer.reason)))
    return replace(cluster, public=tuple(public), gaps=(*cluster.gaps, *gaps)) if public or gaps else cluster


def _undefined_kinds(cluster: Cluster) -> list[tuple[str, str]]:
    return [
        (api_version, kind)
        for api_version, kind in sorted({(each.api_version, each.kind) for each in cluster.objects_with_charts()})
        if _CUSTOM_KIND.fullmatch(f"{api_version} {kind}") and (api_version, kind) not in cluster.catalog.published
        if (group := api_version.partition("/")[0]) not in shipped() and (group, kind) not in cluster.catalog.own_kinds
    ]


def _flaw(location: str, tree: Tree) -> Message | None:
    if unknown := re.search(r"\{\{.*?(\}\}|$)|\}\}", _filled(location, "example.com/v1", "Kind")):
        return msg("{} is not one of kubeconform's fields, such as {}", unknown[0], "{{.ResourceKind}}")
    if location.endswith("json") and "ResourceKind" not in _FIELD.findall(location):
        return msg("it has no {}, so it would give every kind one schema", "{{.ResourceKind}}")
    if "://" not in location:
        directory = join(ROOT, parent(location.partition("{{")[0] + ("x" if "{{" in location else "/x")))
        if directory is None or not tree.is_directory(directory):
            return msg("this repository has no such directory")
    return None


def _filled(template: str, api_version: str, kind: str) -> str:
    group, _, version = api_version.partition("/")
    values = {
        "Group": group,
        "ResourceKind": kind.lower(),
        "ResourceAPIVersion": version,
        "KindSuffix": f"-{group.partition('.')[0]}-{version}",
        "NormalizedKubernetesVersion": "master",
        "StrictSuffix": "",
    }
    return _FIELD.sub(lambda field: values.get(field[1], field[0]), template)


def _look_up(place: str, tree: Tree, remote: Remote) -> Data | Message | None:
    if "://" in place:
        data = remote.file(place)
    elif file := tree.files.get(join(ROOT, place) or ""):
        data = file.blob.data
    else:
        return None
    if not isinstance(data, bytes):
        return data.reason if isinstance(data, Unavailable) else None
    return _schema(data) or msg("{} is not the JSON schema of an object, in one piece", _shown(place))


@lru_cache(maxsize=256)  # every cluster asks, on both sides and in each proof
def _schema(data: bytes) -> Data | None:
    try:
        schema = _structural(json.loads(data))
    except (ValueError, RecursionError):
        return None
    is_sound = isinstance(schema, dict) and isinstance(schema.get("properties"), dict) and "$ref" not in schema
    return schema | {"type": "object"} if is_sound else None


def _structural(node: Any) -> Any:
    """Undoes what converters do to a CRD's schema. Their `additionalProperties: false` says nothing new of one."""
    if not isinstance(node, dict):
        return node
    node = {name: value for name, value in node.items() if name != "description"}
    if isinstance(types := node.get("type"), list):
        kept = [each for each in types if each != "null"]
        node |= {"type": kept[0] if len(kept) == 1 else None, "nullable": "null" in types}
    if isinstance(fields := node.get("properties"), dict):
        node["properties"] = {name: _structural(each) for name, each in fields.items()}
    if RULES in node:  # the cluster's CRD may allow an update that this one forbids
        node[RULES] = [each for each in list_at(node, RULES) if "oldSelf" not in text_at(each, "rule")]
    return node | {name: _structural(node[name]) for name in ("items", "additionalProperties") if name in node}


def _definition(api_version: str, kind: str, schema: Data) -> Data:
    group, _, version = api_version.partition("/")
    versions = [{"name": version, "served": True, "schema": {"openAPIV3Schema": schema}}]
    return {"spec": {"group": group, "names": {"kind": kind}, "versions": versions}}


def _shown(location: str) -> str:
    """Without a login or a query, which may hold a token."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", location)


def _with_published_definitions(cluster: Cluster, remote: Remote) -> Cluster:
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
    return bool(schema and schema_violations(schema, rendered.data, apis.releases))


@lru_cache(maxsize=4)  # every cluster asks, on both sides and in each proof
def _definitions(data: bytes) -> tuple[Data, ...]:
    return tuple(definitions_in(File("install.yaml", Blob.of(data))))
