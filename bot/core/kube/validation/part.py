"""A value together with its field, and the checks of it that many kinds share.

What is unknown or has the wrong type is neither there nor absent. A check lets a value be left out, unless it is
`needed`. An enum that the shipped schema marks as closed needs no check here.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, LiteralString

from msgspec import Struct
from msgspec.structs import replace

from bot.core.kube.schemas.shape import is_known_key
from bot.core.kube.validation.forms import PORT_NAME, TextForm
from bot.core.kube.violation import Check, ErrorType, Topic, Violation
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.source.values import Field, Unknown, dotted
from bot.core.suggest import closest

Violations = Iterator[Violation]

_UNSEEN = Unknown("inside a value that cannot be read", "")
_LONGEST_QUOTED = 300


class Part(Struct):
    value: Any
    field: Field = ()
    is_key: bool = False
    """`value` is the key under which `field` stands."""
    in_map: bool = False
    """The last step of `field` is an author's key, for which the server names the whole map."""

    def __getitem__(self, name: str) -> Part:
        if isinstance(self.value, dict):
            return Part(self.value.get(name), (*self.field, name))
        return Part(None if self.value is None else _UNSEEN, (*self.field, name))

    def __iter__(self) -> Iterator[Part]:
        if isinstance(self.value, list):
            yield from (Part(item, (*self.field, position)) for position, item in enumerate(self.value))

    def each(self, name: str) -> list[Part]:
        """That field of every item of a list."""
        return [item[name] for item in self]

    def entries(self) -> Iterator[tuple[Part, Part]]:
        """Each key and value of a map, but for keys that hold a variable."""
        for key, value in self.value.items() if isinstance(self.value, dict) else ():
            if is_known_key(key):
                yield Part(key, (*self.field, key), True, True), Part(value, (*self.field, key), in_map=True)

    def present(self, *names: str) -> list[Part]:
        """Those of the named fields that are there, in the order given."""
        written = self.value if isinstance(self.value, dict) else ()
        return [part for name in names if name in written and (part := self[name]).is_present]

    @property
    def name(self) -> str:
        return str(self.field[-1])

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def number(self) -> int | None:
        return self.value if type(self.value) is int else None

    def text_or(self, default: str) -> str | None:
        """The text after defaulting. None if it cannot be read."""
        return default if self.value in (None, "") else self.text or None

    @property
    def is_absent(self) -> bool:
        return self.value is None

    @property
    def is_present(self) -> bool:
        return self.value is not None and not isinstance(self.value, Unknown)

    @property
    def is_empty(self) -> bool:
        """A Go type cannot tell these from absence."""
        return self.value in (None, "", [], {})

    @property
    def is_filled(self) -> bool:
        return self.is_present and not self.is_empty

    @property
    def shows_all_keys(self) -> bool:
        """So a key that it seems to lack is really not there."""
        return self.is_absent or (isinstance(self.value, dict) and all(map(is_known_key, self.value)))

    @property
    def is_off(self) -> bool:
        return self.value is None or self.value is False

    def invalid(self, template: LiteralString, *values: str | int | Message) -> Violation:
        return self.refused(ErrorType.INVALID, template, *values)

    def forbidden(self, template: LiteralString, *values: str | int | Message) -> Violation:
        return self.refused(ErrorType.FORBIDDEN, template, *values)

    def missing(self, template: LiteralString = "", *values: str | int | Message) -> Violation:
        return self.refused(ErrorType.REQUIRED, template, *values)

    def refused(self, error: ErrorType, template: LiteralString = "", *values: str | int | Message) -> Violation:
        detail = msg(template, *values)
        is_quoted = error not in (ErrorType.REQUIRED, ErrorType.FORBIDDEN, ErrorType.TOO_LONG)
        path = dotted(self.field[:-1] if self.in_map else self.field)
        pieces = (path, error.value, self._quoted() if is_quoted else "", detail.render(str))
        says = ": ".join(filter(None, pieces))
        topic = Topic.MISSING if error is ErrorType.REQUIRED else Topic.OTHER
        lacks = self.field if self.is_absent or error is ErrorType.REQUIRED else None
        return Violation(
            self.field, error, detail, says, Check.BUILT_IN, topic=topic, is_about_key=self.is_key, lacks=lacks
        )

    def one_of(self, *members: str, needed: bool = False) -> Violations:
        if self.text and self.text not in members:
            yield self._unsupported(members).meaning(closest(self.text, members))
        elif needed:
            yield from required(self)

    def never_blank(self, *members: str) -> Violations:
        """Like `one_of`, for a field in which the server tells the empty string from absence."""
        if self.value == "":
            yield self._unsupported(members).removable()
        yield from self.one_of(*members)

    def port_number(self, *, needed: bool = False) -> Violations:
        if needed and self.is_absent:
            yield self.missing()
        elif needed or self.number:
            yield from between(1, 65535, self)

    def port_or_name(self, *, needed: bool = False) -> Violations:
        if re.fullmatch("[0-9]{1,5}", self.text):
            yield self.invalid("must contain at least one letter (a-z)").meaning(int(self.text))
        elif isinstance(self.value, str):
            yield from formed(PORT_NAME, self, needed=needed)
        else:
            yield from self.port_number(needed=needed)

    def count_or_percent(self, *, capped: bool = True) -> Violations:
        yield from at_least(0, self)
        if isinstance(self.value, str) and not re.fullmatch("[0-9]+%", self.text):
            violation = self.invalid("a valid percent string must be a numeric string followed by an ending '%'")
            yield violation.meaning(int(self.text) if re.fullmatch("[0-9]{1,9}", self.text) else None)
        elif capped and re.fullmatch("[0-9]{1,9}%", self.text) and int(self.text[:-1]) > 100:
            yield self.invalid("must not be greater than 100%")

    def at_most_one(self, names: Sequence[str], words: LiteralString) -> Violations:
        first, *others = self.present(*names) or [self]
        yield from (given(first, other.forbidden(words)) for other in others)

    def exactly_one(self, names: Sequence[str], none: LiteralString, several: LiteralString) -> Violations:
        if all(self[name].is_absent for name in names):
            yield self.missing(none)
        yield from self.at_most_one(names, several)

    def _unsupported(self, members: Sequence[str]) -> Violation:
        violation = self.refused(ErrorType.UNSUPPORTED)
        supported = ", ".join(f'"{member}"' for member in members)
        detail = msg("supported values: {}", listing([member or '""' for member in members], most=len(members)))
        return replace(violation, detail=detail, flux_says=f"{violation.flux_says}: supported values: {supported}")

    def _quoted(self) -> str:
        # Neither escaped nor cut short, so that the report can find and mask what came from a Secret.
        if isinstance(self.value, str):
            return f'"{self.value}"' if len(self.value) <= _LONGEST_QUOTED else "..."
        return json.dumps(self.value) if isinstance(self.value, int | float) else ""


def given(other: Part, violation: Violation) -> Violation:
    """`violation` holds only because of what `other` is, or because it is left out."""
    return replace(violation, rival=other.field, lacks=violation.lacks or (other.field if other.is_empty else None))


def required(*parts: Part, words: LiteralString = "") -> Violations:
    yield from (part.missing(words) for part in parts if part.is_empty)


def formed(form: TextForm, *parts: Part, needed: bool = False) -> Violations:
    for part in parts:
        if (part.text or part.is_key) and (fault := form.fault(part.text)):
            yield part.invalid("{}", fault).meaning(form.nearest(part.text))
        elif needed and part.is_empty:
            yield part.missing()


def at_least(least: Literal[0, 1], *parts: Part) -> Violations:
    for part in parts:
        if part.number is not None and part.number < least:
            yield part.invalid("must be greater than 0" if least else "must be greater than or equal to 0")


def between(least: int, most: int, *parts: Part) -> Violations:
    for part in parts:
        if part.number is not None and not least <= part.number <= most:
            yield part.invalid("must be between {} and {}, inclusive", least, most)


def unique(parts: Iterable[Part]) -> Violations:
    for identity, alike in grouped(parts, lambda part: part.text or part.number).items():
        yield from (part.refused(ErrorType.DUPLICATE) for part in alike[1:] if identity)


def keys_and_size(sizes: list[tuple[int, Part]], form: TextForm, most: int) -> Violations:
    """For a map, given the size and the key of each entry. The largest is blamed if all together are too large."""
    yield from formed(form, *(key for _, key in sizes))
    if sum(size for size, _ in sizes) > most:
        _, largest = max(sizes, key=lambda each: each[0])
        yield largest.refused(ErrorType.TOO_LONG, "may not be more than {} bytes", most)
