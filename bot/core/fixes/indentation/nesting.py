"""A parser's state between two lines, small enough to keep many of."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bot.core.fixes.indentation.outline import Place
from bot.core.fixes.indentation.rows import Row, Value
from bot.core.source.values import Field


class Level(NamedTuple):
    """A mapping or list that is still open."""

    column: int
    is_list: bool
    field: Field
    outer: Level | None
    parent: Place | None = None
    oddness: float = 0
    """What its column cost."""
    keys: frozenset[str] = frozenset()
    last_key: str | None = None
    has_scalar: bool = False
    has_repeat: bool = False
    last_child_keys: frozenset[str] = frozenset()
    """The keys of the mapping that closed last inside this one."""

    @property
    def entry_field(self) -> Field:
        """The field of the latest key or item."""
        return (*self.field, 0 if self.last_key is None else self.last_key)

    def with_key(self, key: str, is_scalar: bool) -> Level:
        has_scalar, has_repeat = self.has_scalar or is_scalar, self.has_repeat or key in self.keys
        return Level(*self[:6], self.keys | {key}, key, has_scalar, has_repeat, self.last_child_keys)

    def after_child(self, child: Level) -> Level:
        return Level(*self[:-1], child.keys)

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

    def level_at(self, column: int) -> Level | None:
        """The innermost open mapping at this column."""
        return next((level for level in self.levels() if level.column == column and not level.is_list), None)

    def levels(self) -> Iterator[Level]:
        level = self.level
        while level:
            yield level
            level = level.outer
