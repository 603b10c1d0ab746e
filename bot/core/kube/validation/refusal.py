"""A complaint that the API server would make."""

from __future__ import annotations

from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from bot.core.message import Message, msg
from bot.core.source.values import Field


class Topic(Enum):
    """Each has a rule of its own."""

    LABEL = auto()
    METADATA = auto()
    SELECTOR = auto()
    VOLUME = auto()
    SCHEDULE = auto()
    OTHER = auto()


class ErrorType(Enum):
    """In the server's words."""

    INVALID = "Invalid value"
    REQUIRED = "Required value"
    FORBIDDEN = "Forbidden"
    UNSUPPORTED = "Unsupported value"
    DUPLICATE = "Duplicate value"
    NOT_FOUND = "Not found"
    TOO_LONG = "Too long"


class Write(Struct, frozen=True):
    """Put `value` at `field`, which may be new."""

    field: Field
    value: str | int
    also: tuple[Field, ...] = ()
    """Those that refer to it, and must follow."""


class Rekey(Struct, frozen=True):
    field: Field
    key: str


class Remove(Struct, frozen=True):
    field: Field


Remedy = Write | Rekey | Remove


class Refusal(Struct, frozen=True):
    field: Field
    """What a person must edit. The server often names something above it."""
    verdict: ErrorType
    detail: Message
    flux_says: str
    topic: Topic = Topic.OTHER
    is_about_key: bool = False
    lacks: Field | None = None
    """The field whose absence causes it. A misspelling or a live object may account for that."""
    rival: Field | None = None
    """The other field of a pair that disagree."""
    doubt: Message | None = None
    """Why some clusters accept it."""
    since: tuple[int, int] | None = None
    """The first Kubernetes that refuses it."""
    until: tuple[int, int] | None = None
    """The first Kubernetes that accepts it."""
    dropped_by: tuple[int, int] | None = None
    """The Kubernetes that has the field behind a feature gate that is off, and so drops it unread."""
    remedies: tuple[Remedy, ...] = ()
    """Alternatives, the best first."""

    def cured_by(self, *remedies: Remedy) -> Refusal:
        return replace(self, remedies=remedies)

    def meaning(self, value: str | int | None) -> Refusal:
        """With the value, or the key, that was probably meant."""
        if value is None or value == "":
            return self
        return self.cured_by(Rekey(self.field, str(value)) if self.is_about_key else Write(self.field, value))

    def misspelt_as(self, field: Field) -> Refusal:
        """For a missing key, in a map where no schema would notice the misspelt one."""
        return replace(self, field=field, is_about_key=True, remedies=(Rekey(field, str(self.field[-1])),))

    def removable(self) -> Refusal:
        return self.cured_by(*self.remedies, Remove(self.field))

    def about(self, topic: Topic) -> Refusal:
        return replace(self, topic=topic)

    def dropped_in(self, minor: int) -> Refusal:
        return replace(self, dropped_by=(1, minor))

    def allowed_from(self, minor: int, gate: str) -> Refusal:
        """Before that Kubernetes, only with a feature gate."""
        return replace(self, until=(1, minor), doubt=msg("the gate {} allows it", gate))

    def doubted(self, doubt: Message) -> Refusal:
        return replace(self, doubt=doubt)
