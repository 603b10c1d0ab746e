"""The schema inside a CustomResourceDefinition, which must be structural."""

from __future__ import annotations

from bot.core.rules.server.checks.basics import never_blank, one_of, required
from bot.core.rules.server.checks.part import Part, Refusals, given
from bot.core.schemas.shape import INT_OR_STRING, ITEM_KEYS, LIST_TYPE, PRESERVES

_TYPES = ("array", "boolean", "integer", "number", "object", "string")
_SHORT_FOR = {"int": "integer", "bool": "boolean", "str": "string", "list": "array", "map": "object", "float": "number"}
# Most nodes of a large definition are plain leaves, which need no closer look.
_HARMLESS = {"type", "description", "format", "enum", "default", "pattern", "minimum", "maximum", "maxLength"}


def root_schema(schema: Part) -> Refusals:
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


def _node(node: Part) -> Refusals:
    sort, extra = node["type"], node["additionalProperties"]
    yield from (each.meaning(_SHORT_FOR.get(sort.text)) for each in one_of(sort, *_TYPES))
    if sort.is_empty and node[INT_OR_STRING].is_off and node[PRESERVES].is_off:
        meant = "object" if node["properties"].is_filled else "array" if node["items"].is_filled else None
        yield sort.missing("must not be empty for specified fields").meaning(meant)
    if sort.text == "array" and node["items"].is_absent:
        yield given(sort, node["items"].missing("must be specified"))
    if node["properties"].is_filled and extra.is_present and extra.value is not True:
        yield given(node["properties"], extra.forbidden("additionalProperties and properties are mutual exclusive"))
    for part in node.present("$ref", "uniqueItems", PRESERVES, LIST_TYPE):
        if part.name == LIST_TYPE:
            yield from never_blank(part, "atomic", "set", "map")
            yield from required(node[ITEM_KEYS]) if part.text == "map" else ()
        elif part.name == "$ref":
            yield part.forbidden("$ref is not supported")
        elif part.name == "uniqueItems" and part.value is True:
            yield part.forbidden("uniqueItems cannot be set to true since the runtime complexity becomes quadratic")
        elif part.name == PRESERVES and part.value is False:
            yield part.invalid("must be true or undefined").removable()
