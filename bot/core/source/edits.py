"""Changes to a file's text that leave every other character alone."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct


class Edit(Struct, frozen=True, order=True):
    """Put `text` in place of characters `start` up to `end`. An edit to a path that does not exist makes the file."""

    path: str
    start: int
    end: int
    text: str

    def collides_with(self, other: Edit) -> bool:
        """Whether the result of making both would depend on their order."""
        if self == other or self.path != other.path:
            return False
        return self.start == other.start or (self.start < other.end and other.start < self.end)


def apply_edits(chars: str, edits: Iterable[Edit]) -> str:
    """An edit that is given twice is made once."""
    pieces, done = [], 0
    for edit in sorted(set(edits)):
        if edit.start < done:
            raise ValueError(f"edits to {edit.path} overlap")
        pieces += [chars[done : edit.start], edit.text]
        done = edit.end
    return "".join([*pieces, chars[done:]])
