"""A place where data does not fit its schema."""

from __future__ import annotations

from enum import Enum, auto

from msgspec import Struct

from bot.core.message import Message
from bot.core.source.values import Field


class Fault(Enum):
    WRONG_TYPE = auto()
    UNKNOWN_FIELD = auto()
    MISSING_FIELD = auto()
    BAD_VALUE = auto()
    REPEATED_ITEM = auto()
    BROKEN_RULE = auto()
    """A CEL rule, or a combination such as `oneOf`."""


class Misfit(Struct, frozen=True):
    field: Field
    """It ends in the name of a missing or unknown field, or in the position of a repeated item."""
    fault: Fault
    expected: Message
    """Completes "must be ...". It never quotes the value, which may be secret."""
    certain: bool
    """Flux's apply will surely fail on this."""
    flux_says: str
    """The API server's complaint, less the value. Empty where the field is dropped, or the schema is in doubt."""
    allowed: tuple[str, ...] = ()
    """An enum's members, the fields that may stand where an unknown one does, or those that a broken rule names."""
    remark: Message | None = None
    """What the cluster's release has to do with it, or why its CRD may differ from the schema."""
    is_dropped: bool = False
    """Flux or the API server drops the field, and says nothing."""
    may_be_new: bool = False
    """A release that is newer than the schema may accept it."""
