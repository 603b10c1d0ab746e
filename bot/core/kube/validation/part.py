"""A value together with its field. What is unknown or has the wrong type is neither there nor absent."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, LiteralString

from msgspec import Struct
from msgspec.structs import replace

from bot.core.kube.schemas.shape import is_known_key
from bot.core.kube.violation import Check, ErrorType, Topic, Violation
from bot.core.message import Message, msg
from bot.core.source.values import Field, Unknown, dotted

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

    def _quoted(self) -> str:
        # Neither escaped nor cut short, so that the report can find and mask what came from a Secret.
        if isinstance(self.value, str):
            return f'"{self.value}"' if len(self.value) <= _LONGEST_QUOTED else "..."
        return json.dumps(self.value) if isinstance(self.value, int | float) else ""


def given(other: Part, violation: Violation) -> Violation:
    """`violation` holds only because of what `other` is, or because it is left out."""
    return replace(violation, rival=other.field, lacks=violation.lacks or (other.field if other.is_empty else None))
