"""The built-in kinds: what a real API server publishes, widened by what other releases have."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.kube.schemas.shape import INT_OR_STRING, OTHER_RELEASE, SINCE
from bot.core.source.values import Data, leaves
from scripts.api_server import ApiServer
from scripts.schemas.trim import definition_name, trimmed

_KINDS = "x-kubernetes-group-version-kind"

# Types that decode themselves, which OpenAPI describes too loosely or too tightly.
_OWN_DECODING: dict[str, Data] = {
    "api.resource.Quantity": {"format": "quantity"},
    "util.intstr.IntOrString": {INT_OR_STRING: True},
    "pkg.runtime.RawExtension": {},
    # It runs to megabytes, and the API server checks it with code and not with this schema.
    "apiextensions.v1.JSONSchemaProps": {"type": "object"},
}


def published_documents(server: ApiServer) -> list[Data]:
    paths = sorted(path for path in server.get("/openapi/v3")["paths"] if path.startswith("api"))
    return [server.get(f"/openapi/v3/{path}") for path in paths]


def published_definitions(documents: list[Data]) -> Data:
    return {
        definition_name(name): node
        for document in documents
        for name, node in document["components"].get("schemas", {}).items()
    }


def published_scopes(documents: list[Data]) -> Iterator[tuple[str, str, str]]:
    """Group, kind and scope of whatever can be created."""
    for document in documents:
        for path, methods in document["paths"].items():
            if "post" in methods and "{name}" not in path:
                served = methods["post"][_KINDS]
                yield served["group"], served["kind"], "Namespaced" if "{namespace}" in path else "Cluster"


def builtin_schemas(published: Data, newer: list[Data], older: list[Data], scopes: Data) -> Data:
    """`newer` and `older` hold the definitions of other releases, nearest first. What any of them takes, fits."""
    definitions = {name: _definition(node) for name, node in published.items()}
    kinds: Data = {}
    for release in [published, *newer, *older]:
        for name, node in release.items():
            _widen(
                definitions.setdefault(name, _definition(node)), _definition(node), any(release is one for one in newer)
            )
            for api_version, kind in kinds_of(node, scopes):
                kinds.setdefault(api_version, {})[kind] = name
    roots = {name for by_kind in kinds.values() for name in by_kind.values()}
    for name in roots:
        definitions[name]["properties"].pop("status", None)  # Flux never applies it
    return {"kinds": kinds, "definitions": _reachable(definitions | _OWN_DECODING, roots)}


def kinds_of(node: Data, scopes: Data) -> Iterator[tuple[str, str]]:
    """The API versions and kinds that a definition describes, if objects of them can be created."""
    for served in node.get(_KINDS, ()):
        if served["kind"] in scopes.get(served["group"], ()):
            yield f"{served['group']}/{served['version']}".removeprefix("/"), served["kind"]


def mark_later_fields(definitions: Data, releases: dict[int, Data]) -> None:
    for name, definition in definitions.items():
        having = [release for release in sorted(releases) if name in releases[release]]
        for field, node in definition.get("properties", {}).items():
            since = [release for release in having if field in releases[release][name].get("properties", ())]
            if since and since[0] > having[0]:
                node[SINCE] = since[0]


def _definition(node: Data) -> Data:
    definition = trimmed(node)
    for name, field in definition.get("properties", {}).items():
        if not field.get("default"):  # a Go zero value, which fills in nothing
            field.pop("default", None)
        for inner in ("items", "additionalProperties"):
            field.get(inner, {}).pop("default", None)
        if _KINDS in node and name in ("apiVersion", "kind"):
            field.pop("enum", None)
    return definition


def _widen(known: Data, other: Data, is_newer: bool) -> None:
    for name, field in other.get("properties", {}).items():
        known.setdefault("properties", {}).setdefault(name, field | {OTHER_RELEASE: True})
    if is_newer and "required" in known:
        known["required"] = [name for name in known["required"] if name in other.get("required", ())]


def _reachable(definitions: Data, roots: set[str]) -> Data:
    found, pending = {}, set(roots)
    while pending:
        name = pending.pop()
        found[name] = definitions[name]
        pending |= {value for field, value in leaves(found[name]) if field[-1:] == ("$ref",)} - found.keys()
    return found
