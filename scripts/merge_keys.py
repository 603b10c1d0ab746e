"""Writes which lists of built-in kinds a strategic patch merges, and by what, as the pinned kustomize has it."""

from __future__ import annotations

import json
import re
import zlib
from collections import defaultdict
from contextlib import suppress
from typing import Any

import yaml

from bot.core.flux.build.kustomize import SCHEMA_PATH
from bot.core.tools.programs import KUSTOMIZE, executable

Message = dict[int, list[bytes]]
Schema = dict[str, Any]

# The numbers of the fields in OpenAPIv2.proto.
_DEFINITIONS, _REF, _MORE_PROPERTIES, _ITEMS, _PROPERTIES, _EXTENSIONS = 9, 1, 21, 23, 25, 31
_KINDS = "x-kubernetes-group-version-kind"
_MERGING = ("x-kubernetes-patch-strategy", "x-kubernetes-patch-merge-key", "x-kubernetes-list-map-keys")


def built_in_definitions() -> dict[str, Schema]:
    """kustomize has no command that prints its OpenAPI document, which it holds as a compressed protocol buffer."""
    program = executable(KUSTOMIZE).read_bytes()
    for start in re.finditer(b"\x1f\x8b\x08", program):
        with suppress(zlib.error):
            data = zlib.decompressobj(31).decompress(memoryview(program)[start.start() :])
            if data.startswith(b"\n\x032.0"):
                return {name: _schema(value) for name, value in _named(_message(_message(data)[_DEFINITIONS][0])[1])}
    raise SystemExit("this kustomize holds its OpenAPI document in another form")


def trimmed(definitions: dict[str, Schema]) -> Schema:
    """Only the ways that lead to a merged list. Alike parts are written once."""
    kept: dict[str, Schema] = {}
    names: dict[str, str] = {}

    def trim(schema: Schema, above: tuple[str, ...]) -> Schema | None:
        if name := schema.get("$ref"):
            if name.endswith("RawExtension"):
                return {}  # with no schema at all, kustomize would go by the kind of what it holds
            inner = None if name in above else trim(definitions[name], (*above, name))
            return None if inner is None else {"$ref": f"#/definitions/{define(inner)}"}
        if "items" in schema:
            if "merge" not in schema.get(_MERGING[0], ""):
                return None
            keys = {key: schema[key] for key in _MERGING if key in schema}
            return {"type": "array", "items": trim(schema["items"], above) or {}} | keys
        if (
            each := trim(schema["additionalProperties"], above) if "additionalProperties" in schema else None
        ) is not None:
            return {"additionalProperties": each}
        fields = {name: trim(field, above) for name, field in schema.get("properties", {}).items()}
        fields = {name: field for name, field in fields.items() if field is not None}
        return {"properties": fields} if fields else None

    def define(schema: Schema) -> str:
        name = names.setdefault(json.dumps(schema), f"d{len(names)}")
        kept.setdefault(name, dict(schema))
        return name

    for name, definition in definitions.items():
        if _KINDS in definition and (schema := trim(definition, (name,))):
            kept[define(schema)].setdefault(_KINDS, []).extend(definition[_KINDS])
    return {"definitions": kept}


def _schema(fields: Message) -> Schema:
    schema = {name: yaml.safe_load(value[2][0]) for name, value in _named(fields[_EXTENSIONS])}
    for reference in fields[_REF]:
        schema["$ref"] = reference.decode().rpartition("/")[2]
    for key, number in (("items", _ITEMS), ("additionalProperties", _MORE_PROPERTIES)):
        for inner in (inner for outer in fields[number] for inner in _message(outer)[1]):
            schema[key] = _schema(_message(inner))
    for properties in fields[_PROPERTIES]:
        schema["properties"] = {name: _schema(value) for name, value in _named(_message(properties)[1])}
    return schema


def _named(pairs: list[bytes]) -> list[tuple[str, Message]]:
    return [(pair[1][0].decode(), _message(pair[2][0])) for pair in map(_message, pairs)]


def _message(data: bytes) -> Message:
    """The fields that have a length. The document's others are whole numbers, and are not needed."""
    fields: Message = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = _number(data, at)
        size, at = _number(data, at)
        if tag & 7 == 2:
            fields[tag >> 3].append(data[at : (at := at + size)])
    return fields


def _number(data: bytes, at: int) -> tuple[int, int]:
    end = next(end for end in range(at, len(data)) if data[end] < 128) + 1
    return sum((byte & 127) << 7 * place for place, byte in enumerate(data[at:end])), end


if __name__ == "__main__":
    rows = [
        f"{json.dumps(name)}:{json.dumps(schema, separators=(',', ':'))}"
        for name, schema in trimmed(built_in_definitions())["definitions"].items()
    ]
    SCHEMA_PATH.write_text('{"definitions":{\n' + ",\n".join(rows) + "\n}}\n")
