"""The schema inside a CustomResourceDefinition, which must be structural."""

from __future__ import annotations

from typing import LiteralString

from bot.core.kube.schemas.shape import INT_OR_STRING, ITEM_KEYS, LIST_TYPE, PRESERVES, Shape
from bot.core.kube.schemas.spelling import closest
from bot.core.kube.schemas.walk import walk
from bot.core.kube.validation.basics import never_blank, one_of, required
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.violation import Violation

_TYPES = ("array", "boolean", "integer", "number", "object", "string")
_SHORT_FOR = {"int": "integer", "bool": "boolean", "str": "string", "list": "array", "map": "object", "float": "number"}
# Most nodes of a large definition are plain leaves, which need no closer look.
_HARMLESS = {"type", "description", "format", "enum", "pattern", "minimum", "maximum", "maxLength"}


def root_schema(schema: Part) -> Violations:
    if schema.is_absent:
        yield schema.missing("schemas are required")
        return
    if schema["type"].text in _TYPES and schema["type"].text != "object":
        yield schema["type"].invalid("must be object at the root").meaning("object")
    waiting = [schema]
    while waiting:
        node = waiting.pop()
        if isinstance(node.value, dict) and node.value.keys() <= _HARMLESS and node.value.get("type") in _TYPES[1:]:
            continue
        yield from _node(node)
        waiting += reversed([child for _, child in node["properties"].entries()])
        waiting += [each for each in node.present("items", "additionalProperties") if isinstance(each.value, dict)]


def _node(node: Part) -> Violations:
    if node.is_present and not isinstance(node.value, dict):
        yield node.invalid("a schema must be a mapping")
    sort, extra = node["type"], node["additionalProperties"]
    yield from (each.meaning(_SHORT_FOR.get(sort.text)) for each in one_of(sort, *_TYPES))
    if sort.is_empty and node[INT_OR_STRING].is_off and node[PRESERVES].is_off:
        meant = "object" if node["properties"].is_filled else "array" if node["items"].is_filled else None
        yield _missing(sort, node, "must not be empty for specified fields", meant)
    if sort.text == "array" and node["items"].is_absent:
        yield given(sort, _missing(node["items"], node, "must be specified"))
    if node["properties"].is_filled and extra.is_present and extra.value is not True:
        yield given(node["properties"], extra.forbidden("additionalProperties and properties are mutual exclusive"))
    if (default := node["default"]).is_present and sort.text in _TYPES and not _is_of_type(default, sort.text):
        yield given(sort, default.invalid("must be of type {}", sort.text))
    for part in node.present("$ref", "uniqueItems", PRESERVES, LIST_TYPE):
        if part.name == LIST_TYPE:
            yield from never_blank(part, "atomic", "set", "map")
            yield from _item_keys(node) if part.text == "map" else ()
        elif part.name == "$ref":
            yield part.forbidden("$ref is not supported")
        elif part.name == "uniqueItems" and part.value is True:
            yield part.forbidden("uniqueItems cannot be set to true since the runtime complexity becomes quadratic")
        elif part.name == PRESERVES and part.value is False:
            yield part.invalid("must be true or undefined").removable()


def _missing(part: Part, node: Part, words: LiteralString, meant: str | None = None) -> Violation:
    near = closest(part.name, [key.text for key, _ in node.entries() if key.text != part.name], 0.7)
    return part.missing(words).misspelt_as(node[near].field) if near else part.missing(words).meaning(meant)


def _is_of_type(value: Part, name: str) -> bool:
    return not any(walk(Shape({"type": name}), value.value, ("default",)))


def _item_keys(node: Part) -> Violations:
    yield from required(node[ITEM_KEYS])
    fields = node["items"]["properties"]
    for key in node[ITEM_KEYS]:
        if key.text and fields[key.text].is_absent:
            yield given(fields[key.text], key.invalid("entries must all be names of item properties"))
