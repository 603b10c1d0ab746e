"""An edit that the API server refuses."""

from __future__ import annotations

from msgspec import Struct

from bot.core.message import Message
from bot.core.source.values import Field


class RefusedEdit(Struct, frozen=True):
    frozen: Field
    """What may not change."""
    field: Field
    """What differs, at or below that."""
    server_says: str
    doubt: Message | None = None
    """Why some clusters may accept it."""
    rule: Message | None = None
    """What a CRD says of it."""
