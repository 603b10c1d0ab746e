"""What a schema asks of a value beyond its type: enums, patterns, formats, bounds and unique list items."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from bot.core.kube.schemas.shape import CLOSED, GATED_MEMBERS, ITEM_KEYS, LIST_TYPE, REFUSES_EMPTY, Shape
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import Message, listing, msg
from bot.core.source.values import Field, dotted

# As lenient as Go's parsers: a quantity may lack its digits, and base64 may be wrapped.
_QUANTITY = r"[+-]?[0-9]*(\.[0-9]*)?([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?"
_BASE64 = r"[A-Za-z0-9+/]*={0,2}"
_INTEGER_BITS = {"int32": 32, "int64": 64}
_CHARACTERS, _ITEMS, _KEYS = msg("characters"), msg("items"), msg("keys")
_BOUNDS = ("Minimum", 1, msg("greater than")), ("Maximum", -1, msg("less than"))
_HEX = "[0-9a-f]"
_OCTET = r"0*(25[0-5]|2[0-4]\d|1?\d?\d)"
_IPV4 = rf"{_OCTET}(\.{_OCTET}){{3}}"
_IPV6 = r"[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*"
_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_UUID = rf"{_HEX}{{8}}(-?{_HEX}{{4}}){{3}}-?{_HEX}{{12}}"

_FLUX_DURATION = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"
_DURATION = msg("a duration in hours, minutes or seconds, such as {} or {}", "24h", "1m30s")
# The formats that the API server checks in a custom resource. Each test is as lenient as Go's, or more so.
_FORMATS = {
    "bsonobjectid": rf"{_HEX}{{24}}",
    "cidr": rf"{_IPV4}/0*(3[0-2]|[12]?\d)|{_IPV6}/0*(12[0-8]|1[01]\d|\d?\d)",
    "date": _DATE,
    "datetime": rf"{_DATE}t\d\d:\d\d:\d\d(.\d+)?(z|[+-]\d\d:\d\d)(t.*)?",
    # Any unit is looked for anywhere in the text, and there are many spellings of each.
    "duration": r"[+-]?0|.*\d[\s.]*[nuµμmshdw].*",
    "email": r"[^@]*@.+",
    "hexcolor": rf"#?({_HEX}{{3}}|{_HEX}{{6}})",
    "hostname": r"[^\s/:@*_,]+",
    "ipv4": rf"([0-9a-f:]*:)?{_IPV4}",
    "ipv6": _IPV6,
    "mac": rf"{_HEX}{{2,4}}([-:.]?{_HEX}{{2}})+",
    "uri": r"\*|(/|[a-z][a-z0-9+.-]*:).*",
    **dict.fromkeys(("uuid", "uuid3", "uuid4", "uuid5"), _UUID),
}


def bad_values(shape: Shape, value: Any, field: Field) -> Iterator[Violation]:
    """`value` has a type that `shape` allows."""
    if "enum" in shape.keywords and not isinstance(value, dict | list):
        yield from _enum(shape, value, field)
    if isinstance(value, str):
        yield from _text(shape, value, field)
        yield from _size(shape, len(value), field, "Length", _CHARACTERS)
    elif isinstance(value, list):
        yield from _size(shape, len(value), field, "Items", _ITEMS)
    elif isinstance(value, dict):
        # Defaults may yet add fields, and undeclared ones may be pruned.
        if not shape.fields:
            yield from _size(shape, len(value), field, "Properties", _KEYS)
    elif not isinstance(value, bool):
        yield from _number(shape, value, field)


def _bad(field: Field, expected: Message, complaint: str, allowed: tuple[str, ...] = ()) -> Violation:
    return Violation(field, ErrorType.INVALID, expected, f"{dotted(field)}: {complaint}", allowed=allowed)


def _enum(shape: Shape, value: Any, field: Field) -> Iterator[Violation]:
    members = shape.keywords["enum"]
    if not members or value in members or (shape.builtin and value == "" and REFUSES_EMPTY not in shape.keywords):
        return
    allowed = tuple(member if isinstance(member, str) else json.dumps(member) for member in members)
    supported = ", ".join(json.dumps(member) for member in allowed)
    expected = msg("one of {}", listing(allowed, most=8)) if len(allowed) > 1 else msg("{}", allowed[0])
    certain = not shape.builtin or (CLOSED in shape.keywords and value not in shape.keywords.get(GATED_MEMBERS, ()))
    doubt = None if certain else msg("some clusters accept other values here")
    yield _bad(field, expected, f"Unsupported value: supported values: {supported}", allowed).doubted(doubt)


def _text(shape: Shape, text: str, field: Field) -> Iterator[Violation]:
    if (pattern := shape.keywords.get("pattern")) and matches(pattern, text) is False:
        wanted = _DURATION if pattern == _FLUX_DURATION else msg("text that matches {}", pattern)
        yield _bad(field, wanted, f"Invalid value: should match '{pattern}'")
    form = shape.keywords.get("format")
    if form == "byte" and not is_base64(text):
        yield _bad(field, msg("base64"), "illegal base64 data")
    if form == "quantity" and shape.builtin and not (text.strip() and re.fullmatch(_QUANTITY, text.strip())):
        complaint = "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
        yield _bad(field, msg("a quantity, such as {} or {}", "500m", "2Gi"), complaint)
    pattern = None if shape.builtin or len(text) >= 1000 else _FORMATS.get((form or "").replace("-", ""))
    if pattern and not re.fullmatch(pattern, text, re.IGNORECASE | re.DOTALL):
        yield _bad(field, msg("in the format {}", str(form)), f"Invalid value: must be of type {form}")


def is_base64(text: str) -> bool:
    unwrapped = text.replace("\n", "").replace("\r", "")
    return len(unwrapped) % 4 == 0 and re.fullmatch(_BASE64, unwrapped) is not None


def matches(pattern: str, text: str) -> bool | None:
    """None if RE2 cannot read the pattern."""
    return _matcher(pattern)(text)


@lru_cache(maxsize=512)
def _matcher(pattern: str) -> Callable[[str], bool | None]:
    import re2  # type: ignore[import-untyped]  # many runs meet no pattern

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        compiled = re2.compile(pattern.encode(errors="replace"), options)
    except re2.error:
        return lambda text: None
    return lambda text: compiled.search(text.encode(errors="replace")) is not None


def _size(shape: Shape, size: int, field: Field, keyword: str, unit: Message) -> Iterator[Violation]:
    if size < (least := shape.keywords.get(f"min{keyword}", 0)):
        complaint = f"Invalid value: should have at least {least} {unit}"
        yield _bad(field, msg("at least {} {} long", least, unit), complaint)
    if size > (most := shape.keywords.get(f"max{keyword}", size)):
        complaint = f"{'Too long' if keyword == 'Length' else 'Too many'}: must have at most {most} {unit}"
        yield _bad(field, msg("at most {} {} long", most, unit), complaint)


def _number(shape: Shape, number: float, field: Field) -> Iterator[Violation]:
    for keyword, sign, beyond in _BOUNDS:
        bound, exclusive = shape.keywords.get(keyword.lower()), shape.keywords.get(f"exclusive{keyword}")
        if bound is not None and (sign * number < sign * bound or (exclusive and number == bound)):
            relation = beyond if exclusive else msg("{} or equal to", beyond)
            yield _bad(field, msg("{} {}", relation, bound), f"Invalid value: should be {relation} {bound}")
    step = shape.keywords.get("multipleOf")
    if isinstance(step, int) and isinstance(number, int) and step > 0 and number % step:
        yield _bad(field, msg("a multiple of {}", step), f"Invalid value: should be a multiple of {step}")
    bits = _INTEGER_BITS.get(shape.keywords.get("format", ""))
    if bits and not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
        # Flux's conversion to the Go type wraps it around, and only some releases check a custom resource's.
        doubt = msg("it may wrap around instead of being refused")
        yield _bad(field, msg("an integer of at most {} bits", bits), f"must be of type int{bits}").doubted(doubt)


def repeated_items(shape: Shape, items: list[Any], field: Field) -> Iterator[Violation]:
    """Server-side apply merges some lists by a key, and refuses two items with the same one."""
    keys = shape.keywords.get(ITEM_KEYS)
    if shape.keywords.get(LIST_TYPE) == "set":
        identities = [(item,) for item in items]
        expected, named = msg("unique in the list"), ""
    elif shape.keywords.get(LIST_TYPE) == "map" and keys and shape.items:
        identities = [tuple(_key_value(shape.items, item, key) for key in keys) for item in items]
        expected, named = msg("the only item with its {}", listing(keys)), f" [{','.join(keys)}]"
    else:
        return
    seen = set()
    for position, identity in enumerate(identities):
        if all(isinstance(part, str | int | float) for part in identity):  # so neither Unknown nor missing
            if identity in seen:
                says = f".{dotted(field)}: duplicate entries for key{named}"
                yield Violation((*field, position), ErrorType.DUPLICATE, expected, says)
            seen.add(identity)


def _key_value(shape: Shape, item: Any, key: str) -> Any:
    if not isinstance(item, dict):
        return None
    if item.get(key) is None and key in shape.fields:
        return shape.fields[key].keywords.get("default")
    return item.get(key)
