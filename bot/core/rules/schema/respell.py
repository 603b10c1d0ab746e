"""What a scalar that its schema refuses was meant to be."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from bot.core.schemas.shape import Shape
from bot.core.schemas.spelling import nearest
from bot.core.source import round_trip
from bot.core.source.nodes import Scalar
from bot.core.source.scalars import Dialect, Plain, as_text, resolve

_AMOUNT = r"(\d{1,9}(?:\.\d{1,9})?) ?([a-zA-Z]+)"
# How many of which of Go's units each spelling stands for.
_TIME_UNITS = {
    r"w|weeks?": (168, "h"),
    r"d|days?": (24, "h"),
    r"h|hrs?|hours?": (1, "h"),
    r"m|mins?|minutes?": (1, "m"),
    r"s|secs?|seconds?": (1, "s"),
    r"ms": (1, "ms"),
}


class Guess(NamedTuple):
    value: Plain
    written: str
    safe: bool = False


def guesses(scalar: Scalar, shape: Shape) -> Iterator[Guess]:
    """The likeliest first. The caller keeps those that fit."""
    text = scalar.text
    if "string" in shape.types and not scalar.style:
        yield Guess(text, round_trip.quoted(text), safe=True)
    plain = resolve(text, Dialect.YAML_1_1)
    if isinstance(plain, bool):
        yield Guess(plain, as_text(plain), safe=True)
    elif isinstance(plain, int | float):
        # Without its quotes, 0644 is octal.
        yield Guess(plain, text, safe=as_text(plain) == text)
    members = [member for member in shape.keywords.get("enum", ()) if isinstance(member, str)]
    near = nearest(text, members)
    is_only_case = [member.lower() for member in members].count(text.lower()) == 1
    for position, member in enumerate(near[:2]):
        yield _text(scalar, member, safe=is_only_case and position == 0)
    if len(members) == 1:
        yield _text(scalar, members[0])
    if shape.keywords.get("format") == "quantity":
        yield from (_text(scalar, quantity) for quantity in _quantities(text))
    elif not members and (duration := _duration(text)):
        yield _text(scalar, duration, safe=text.islower())


def _text(scalar: Scalar, text: str, safe: bool = False) -> Guess:
    keeps_quotes = scalar.style in ("'", '"') and not set(text) & set("'\"\\")
    return Guess(text, f"{scalar.style}{text}{scalar.style}" if keeps_quotes else round_trip.scalar(text), safe)


def _quantities(text: str) -> Iterator[str]:
    if not (found := re.fullmatch(_AMOUNT, text)):
        return
    number, unit = found.groups()
    if unit == "m":
        yield number + unit
    elif size := re.fullmatch(r"([kmgtp])(i?)b?", unit.lower()):
        prefix, binary = size.groups()
        yield number + ("k" if prefix == "k" and not binary else prefix.upper()) + binary


def _duration(text: str) -> str | None:
    if not re.fullmatch(rf"({_AMOUNT} ?){{1,5}}", text):
        return None
    totals: dict[str, Decimal] = {}
    for number, spelling in re.findall(_AMOUNT, text):
        units = [unit for pattern, unit in _TIME_UNITS.items() if re.fullmatch(pattern, spelling.lower())]
        if not units:
            return None
        factor, unit = units[0]
        totals[unit] = totals.get(unit, 0) + factor * Decimal(number)
    return "".join(f"{total.normalize():f}{unit}" for unit, total in totals.items())
