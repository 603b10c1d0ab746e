"""Cuts an OpenAPI schema down to the keywords that preflux reads."""

from __future__ import annotations

from bot.core.kube.schemas.shape import COMBINATORS, KEYWORDS, LIST_TYPE
from bot.core.source.values import Data


def definition_name(reference: str) -> str:
    """`#/components/schemas/io.k8s.api.apps.v1.Deployment` is `apps.v1.Deployment`."""
    return ".".join(reference.rpartition("/")[2].split(".")[-3:])


def trimmed(node: Data) -> Data:
    if "allOf" in node:  # how OpenAPI 3 gives a reference siblings
        (only,) = node["allOf"]
        node = node | only
    if isinstance(node.get("type"), list):  # how kubernetes-validate says that null will do
        node = node | {"type": node["type"][0]}
    # In these schemas a combination only repeats that a value may be a number or a string.
    kept = {name: value for name, value in node.items() if name in KEYWORDS and name not in COMBINATORS}
    if "$ref" in node:
        kept["$ref"] = definition_name(node["$ref"])
    if kept.get(LIST_TYPE) == "atomic":
        del kept[LIST_TYPE]
    if "properties" in kept:
        kept["properties"] = {name: trimmed(child) for name, child in kept["properties"].items()}
    return kept | {name: trimmed(kept[name]) for name in ("items", "additionalProperties") if name in kept}
