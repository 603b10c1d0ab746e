"""An edit that the API server refuses, and those that the transition rules of a CRD refuse."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from bot.core.kube.schemas.cel.transitions import broken_rules
from bot.core.kube.schemas.shape import Shape
from bot.core.message import Message, msg
from bot.core.source.values import Data, Field, dotted, leaves, value_at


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


def broken_transitions(shape: Shape, old: Data, new: Data) -> Iterator[RefusedEdit]:
    for broken in broken_rules(shape, old, new):
        was, now = dict(leaves(broken.old)), dict(leaves(broken.new))
        changed = [field for field in now | was if was.get(field) != now.get(field)]
        changed = [field for field in changed if field[:1] and field[0] in broken.reads] or changed
        edited = [field for field in changed if was.get(field) not in (None, {}, [])]
        field = (*broken.field, *(edited or changed or [()])[0])
        is_added = not edited and isinstance(value_at(new, *broken.field), dict)
        yield RefusedEdit(
            field[: len(broken.field) + 1] if isinstance(broken.new, dict) and broken.reads else broken.field,
            field,
            f"{dotted(broken.field)}: Invalid value: {broken.message}",
            msg("that is fine if a controller has filled in this very value") if is_added else None,
            msg("its CRD says {}", broken.message),
        )
