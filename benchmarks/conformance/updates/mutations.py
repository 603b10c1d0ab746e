"""Every small edit of an object. They come from the server's own schemas and answers, and from nothing of preflux's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from bot.core.source.values import Data, Field, dotted, map_scalars, value_at, with_value

_SIZE = re.compile(r"(\d+)([MGT])i")
_IDENTITY = [("apiVersion",), ("kind",), ("status",), ("metadata",)]
_DEEPEST_MADE = 4


def mutations(data: Data, live: Data, schema: Data, schemas: Data) -> Iterator[tuple[str, Data]]:
    """Each with its description. `live` is the object as the server stored it."""
    texts = set()
    for field, value, node in _nodes(data, schema, schemas, ()):
        name = dotted(field)
        if field:
            yield f"drop {name}", _without(data, field)
        for other in _others(value, node):
            yield f"set {name} to {other}", with_value(data, field, other)
        for key, child in node.get("properties", {}).items() if isinstance(value, dict) else ():
            if key not in value and (*field, key) not in _IDENTITY:
                stored = value_at(live, *field, key)
                if stored is not None:
                    yield f"write out {dotted((*field, key))}", with_value(data, (*field, key), stored)
                for made in (each for each in _made(child, schemas) if each != stored):
                    yield f"add {dotted((*field, key))}: {made}", with_value(data, (*field, key), made)
        if isinstance(value, str) and "atchLabels" in name and value not in texts:
            texts.add(value)
            renamed = map_scalars(data, lambda each, text=value: f"{each}x" if each == text else each)  # type: ignore[misc]
            yield f"rename {value} throughout", renamed | {"metadata": data["metadata"]}


def _nodes(value: Any, node: Data, schemas: Data, field: Field) -> Iterator[tuple[Field, Any, Data]]:
    node = _resolved(node, schemas)
    yield field, value, node
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _nodes(item, node.get("items", {}), schemas, (*field, position))

    elif isinstance(value, dict):
        for key in (key for key in value if (*field, key) not in _IDENTITY and key != "openAPIV3Schema"):
            child = node.get("properties", {}).get(key) or node.get("additionalProperties")
            yield from _nodes(value[key], child if isinstance(child, dict) else {}, schemas, (*field, key))


def _resolved(node: Data, schemas: Data) -> Data:
    reference = node.get("$ref") or value_at(node, "allOf", 0, "$ref")
    name = reference and reference.rpartition("/")[2]
    return schemas[name] | {"name": name} if name else node


def _others(value: Any, node: Data) -> list[Any]:
    if "enum" in node:
        return [each for each in node["enum"] if each != value]
    match value:
        case bool():
            return [not value]
        case int():
            return [value + 1]
        case str() if size := _SIZE.fullmatch(value):
            number, unit = int(size[1]), size[2]
            return [f"{number * 2}{unit}i", f"{number}{unit}", f"{number * 1024}{'KMG'['MGT'.index(unit)]}i"]
        case str() if node.get("format") == "byte":
            return ["b3RoZXI="]
        case str():
            return [
                re.sub(r"\d(?=\D*$)", lambda digit: str((int(digit[0]) + 1) % 10), value)
                if re.search(r"\d", value)
                else f"{value}x"
            ]
        case list() if len(value) > 1:
            return [value[::-1]]
        case dict() if isinstance(node.get("additionalProperties"), dict):
            return [value | {"added": "MQ==" if node["additionalProperties"].get("format") == "byte" else "1"}]
    return []


def _made(node: Data, schemas: Data, depth: int = 0) -> list[Any]:
    """Values for a field that the manifest lacks. The server throws out those that make no sense."""
    node = _resolved(node, schemas)
    if "enum" in node or depth > _DEEPEST_MADE:
        return list(node.get("enum", ()))
    if node.get("name", "").endswith("Quantity"):
        return ["1"]
    match node.get("type"):
        case "array":
            return [[item] for item in _made(node["items"], schemas, depth + 1)[:1]]
        case "object" if "properties" in node:
            names = node.get("required") or list(node["properties"])[:1]
            parts = {name: _made(node["properties"][name], schemas, depth + 1) for name in names}
            return [{name: values[0] for name, values in parts.items() if values}]
        case "object":
            return [{"added": "1"}]
        case "boolean":
            return [True, False]
        case "string":
            return ["added"]
    return [2]


def _without(data: Data, field: Field) -> Data:
    copy = deepcopy(data)
    del value_at(copy, *field[:-1])[field[-1]]
    return copy
