"""An edit that the API server refuses."""

from __future__ import annotations

from msgspec import Struct

from bot.core.prose import Prose
from bot.core.source.values import Field


class RefusedEdit(Struct, frozen=True):
    frozen: Field
    """What may not change."""
    field: Field
    """What differs, at or below that."""
    server_says: str
    doubt: Prose | None = None
    """Why some clusters may accept it."""
    rule: Prose | None = None
    """What a CRD says of it."""
