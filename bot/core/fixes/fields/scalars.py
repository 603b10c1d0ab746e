"""What a scalar that its schema refuses was meant to be."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from bot.core.kube.schemas.shape import Shape
from bot.core.kube.schemas.spelling import nearest
from bot.core.source import round_trip
from bot.core.source.nodes import Scalar
from bot.core.source.scalars import Dialect, Plain, as_text, resolve

_AMOUNT = r"(\d{1,9}(?:\.\d{1,9})?) ?([a-zA-Z]+)"
_FEWEST_BARE_SECONDS = 60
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


def guesses(scalar: Scalar, shape: Shape, name: str) -> Iterator[Guess]:
    """The likeliest first, for the field `name`. The caller keeps those that fit."""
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
    near = nearest(text, members) or _implied(text, plain, members)
    is_only_case = [member.lower() for member in members].count(text.lower()) == 1
    for position, member in enumerate(near[:2]):
        yield _text(scalar, member, safe=is_only_case and position == 0)
    if len(members) == 1:
        yield _text(scalar, members[0])
    yield from (_text(scalar, url) for url in _urls(text, shape.keywords.get("pattern", "")))
    if shape.keywords.get("format") == "quantity":
        yield from (_text(scalar, quantity) for quantity in _quantities(text, name))
    elif not members and (duration := _duration(text)):
        yield _text(scalar, duration, safe=text.islower())
    elif re.fullmatch(r"\d{1,9}", text) and "ms|s|m|h" in shape.keywords.get("pattern", ""):
        units = "ms" if int(text) < _FEWEST_BARE_SECONDS else "sm"
        yield from (_text(scalar, text + unit) for unit in units)


def _implied(text: str, plain: Plain, members: list[str]) -> list[str]:
    """The one member that a boolean stands for, as `true` does for `enabled`, or that contains the text."""
    if isinstance(plain, bool):
        return [member for member in members if member.lower() == ("enabled" if plain else "disabled")]
    holding = [member for member in members if len(text) > 2 and text.lower() in member.lower()]
    return holding if len(holding) == 1 else []


def _text(scalar: Scalar, text: str, safe: bool = False) -> Guess:
    keeps_quotes = scalar.style in ("'", '"') and not set(text) & set("'\"\\")
    return Guess(text, f"{scalar.style}{text}{scalar.style}" if keeps_quotes else round_trip.scalar(text), safe)


def _urls(text: str, pattern: str) -> Iterator[str]:
    if "://" not in pattern:
        return
    if scp := re.fullmatch(r"([\w.-]+@[\w.-]+):/?(.+)", text):
        yield f"ssh://{scp[1]}/{scp[2]}"
    elif address := re.fullmatch(r"(?:\w+://)?([\w-]+\.\S+)", text):
        yield from (f"{scheme}://{address[1]}" for scheme in ("https", "oci"))


def _quantities(text: str, name: str) -> Iterator[str]:
    # Three digits after a comma may be thousands.
    if not (found := re.fullmatch(_AMOUNT, re.sub(r",(?=\d{1,2}\D)", ".", text))):
        return
    number, unit = found.groups()
    if name.endswith("cpu"):
        if count := re.fullmatch(r"(m|mi|ms|milli)?(v?cpus?|cores?)?", unit.lower()):
            yield number + ("m" if count[1] else "")
    elif unit == "m":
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
