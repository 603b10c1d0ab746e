"""The checks that many kinds share. Each but `required` lets a value be left out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Literal, LiteralString

from msgspec.structs import replace

from bot.core.kube.schemas.spelling import closest
from bot.core.kube.validation.forms import PORT_NAME, TextForm
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import listing, msg

PROTOCOLS = ("SCTP", "TCP", "UDP")


def required(*parts: Part) -> Violations:
    yield from (part.missing() for part in parts if part.is_empty)


def formed(part: Part, form: TextForm, *, needed: bool = False) -> Violations:
    if part.text or part.is_key:
        if fault := form.fault(part.text):
            yield part.invalid("{}", fault).meaning(form.nearest(part.text))
    elif needed:
        yield from required(part)


def one_of(part: Part, *members: str, needed: bool = False) -> Violations:
    if part.text and part.text not in members:
        yield _unsupported(part, members).meaning(closest(part.text, members))
    elif needed:
        yield from required(part)


def never_blank(part: Part, *members: str) -> Violations:
    """Like `one_of`, for a field in which the server tells the empty string from absence."""
    if part.value == "":
        yield _unsupported(part, members).removable()
    yield from one_of(part, *members)


def _unsupported(part: Part, members: Sequence[str]) -> Violation:
    violation = part.refused(ErrorType.UNSUPPORTED)
    supported = ", ".join(f'"{member}"' for member in members)
    detail = msg("supported values: {}", listing([member or '""' for member in members], most=len(members)))
    return replace(violation, detail=detail, flux_says=f"{violation.flux_says}: supported values: {supported}")


def at_least(least: Literal[0, 1], *parts: Part) -> Violations:
    for part in parts:
        if part.number is not None and part.number < least:
            yield part.invalid("must be greater than 0" if least else "must be greater than or equal to 0")


def between(least: int, most: int, *parts: Part) -> Violations:
    for part in parts:
        if part.number is not None and not least <= part.number <= most:
            yield part.invalid("must be between {} and {}, inclusive", least, most)


def port_number(part: Part, *, needed: bool = False) -> Violations:
    if needed and part.is_absent:
        yield part.missing()
    elif needed or part.number:
        yield from between(1, 65535, part)


def port_or_name(part: Part, *, needed: bool = False) -> Violations:
    if re.fullmatch("[0-9]{1,5}", part.text):
        yield part.invalid("must contain at least one letter (a-z)").meaning(int(part.text))
    elif isinstance(part.value, str):
        yield from formed(part, PORT_NAME, needed=needed)
    else:
        yield from port_number(part, needed=needed)


def count_or_percent(part: Part, *, capped: bool = True) -> Violations:
    yield from at_least(0, part)
    if isinstance(part.value, str) and not re.fullmatch("[0-9]+%", part.text):
        violation = part.invalid("a valid percent string must be a numeric string followed by an ending '%'")
        yield violation.meaning(int(part.text) if re.fullmatch("[0-9]{1,9}", part.text) else None)
    elif capped and re.fullmatch("[0-9]{1,9}%", part.text) and int(part.text[:-1]) > 100:
        yield part.invalid("must not be greater than 100%")


def unique(parts: Iterable[Part]) -> Violations:
    seen = set()
    for part in parts:
        if identity := part.text or part.number:
            if identity in seen:
                yield part.refused(ErrorType.DUPLICATE)
            seen.add(identity)


def at_most_one(part: Part, names: Sequence[str], words: LiteralString) -> Violations:
    first, *others = part.present(*names) or [part]
    yield from (given(first, other.forbidden(words)) for other in others)


def exactly_one(part: Part, names: Sequence[str], none: LiteralString, several: LiteralString) -> Violations:
    if all(part[name].is_absent for name in names):
        yield part.missing(none)
    yield from at_most_one(part, names, several)
