"""A candidate fix: text edits, and the objects that they are meant to change."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from bot.core.flux.objects import Object
from bot.core.message import Message
from bot.core.source.edits import Edit


class Fix(Struct, frozen=True):
    """It is shown only once the edited tree has been analysed."""

    title: Message
    edits: tuple[Edit, ...]
    safe: bool = False
    """It is the only possible reading of what the author meant."""
    changes: frozenset[Object] = frozenset()
    """The objects that it means to change."""
    adds_objects: bool = False
    """It means to bring objects into a build."""

    @property
    def may_add_objects(self) -> bool:
        return self.adds_objects or any(each.is_flux_kustomization for each in self.changes)


def fix_of(
    title: Message, *edits: Edit | None, safe: bool = False, changes: Iterable[Object] = (), adds_objects: bool = False
) -> tuple[Fix, ...]:
    """One fix, or none if any of its edits could not be made."""
    made = tuple(dict.fromkeys(edit for edit in edits if edit))
    return (Fix(title, made, safe, frozenset(changes), adds_objects),) if made and all(edits) else ()
