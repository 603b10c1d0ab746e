"""A parser's state between two lines, small enough to keep many of."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bot.core.rules.indentation.rows import Row, Value
from bot.core.source.values import Field


class Level(NamedTuple):
    """A mapping or list that is still open."""

    column: int
    is_list: bool
    field: Field
    outer: Level | None
    keys: frozenset[str] = frozenset()
    last_key: str | None = None
    has_scalar: bool = False
    last_child_keys: frozenset[str] = frozenset()
    """The keys of the mapping that closed last inside this one."""

    @property
    def entry_field(self) -> Field:
        """The field of the latest key or item."""
        return (*self.field, 0 if self.last_key is None else self.last_key)

    @property
    def name(self) -> str | None:
        return next((step for step in reversed(self.field) if isinstance(step, str)), None)


class Nesting(NamedTuple):
    level: Level | None = None
    owner: Row | None = None
    """The row whose value the next row may begin or go on with."""
    expects: Value | None = Value.NONE
    """The kind of that value. None once it is complete."""
    text_column: int | None = None
    """Where the value's text begins, once it has a line of its own."""
    last_text: tuple[Row, int] | None = None

    @property
    def column(self) -> int:
        return self.level.column if self.level else -1

    def levels(self) -> Iterator[Level]:
        level = self.level
        while level:
            yield level
            level = level.outer
