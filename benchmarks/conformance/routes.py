"""Gets the controller's answer out of the flux CLI, which alters a few things that the controller leaves alone."""

from __future__ import annotations

from enum import Enum
from textwrap import indent

import yaml

from benchmarks.conformance.cluster import Cluster

# Flux's reader, but not kustomize, replaces any object that has `items` with those items.
_CARRIER = "apiVersion: v1\nkind: Carrier\nmetadata: {name: carrier}\nitems:\n-\n"


class Route(Enum):
    PLAIN = "the CLI does what the controller does"
    SECRET = "the CLI rewrites the values of a Secret, in order to mask them"
    NO_API_VERSION = "the CLI skips an object with no apiVersion, which the controller refuses"
    ODD_LABELS = "the CLI turns labels into distinct strings, which the controller does not"


def ask(cluster: Cluster, manifest: str) -> str | None:
    """The complaint, or None. Off the plain route, kustomize alone shows whether the controller can build it."""
    route = route_of(manifest)
    if route is Route.PLAIN:
        return cluster.flux_diff(manifest)
    built, complaint = cluster.kustomize_build(manifest)
    if route is Route.SECRET and complaint is None:
        return cluster.flux_diff(_CARRIER + indent(built, "  "))
    return complaint


def route_of(manifest: str) -> Route:
    try:
        root = yaml.compose(manifest, yaml.CSafeLoader)
    except yaml.YAMLError:
        return Route.PLAIN
    if not any(_is_text(node) and node.value for node in _find(root, "apiVersion")):
        return Route.NO_API_VERSION
    labels = list(_find(root, "metadata", "labels"))
    if len(labels) > 1 or not all(map(_holds_distinct_strings, labels)):
        return Route.ODD_LABELS
    # An object whose name is no string is dropped unread, and a carrier would deliver it.
    is_named = all(map(_is_text, _find(root, "metadata", "name")))
    return Route.SECRET if is_named and any(node.value == "Secret" for node in _find(root, "kind")) else Route.PLAIN


def _holds_distinct_strings(node: yaml.Node) -> bool:
    if not isinstance(node, yaml.MappingNode):
        return node.tag.endswith(":null")
    is_text = all(_is_text(key) and _is_text(value) for key, value in node.value)
    return is_text and len({key.value for key, _ in node.value}) == len(node.value)


def _is_text(node: yaml.Node) -> bool:
    return node.tag.endswith(":str")


def _find(node: yaml.Node | None, name: str, *deeper: str) -> list[yaml.Node]:
    found = [value for key, value in node.value if key.value == name] if isinstance(node, yaml.MappingNode) else []
    return [each for value in found for each in _find(value, *deeper)] if deeper else found
