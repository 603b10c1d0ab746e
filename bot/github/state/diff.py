"""The lines of a pull request that can take a comment."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

_HUNK_HEADER = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class Lines:
    """Lines of a file at the head, both ends included."""

    path: str
    first: int
    last: int

    def shared_with(self, other: Lines) -> Lines | None:
        first, last = max(self.first, other.first), min(self.last, other.last)
        return Lines(self.path, first, last) if self.path == other.path and first <= last else None


@dataclass(frozen=True)
class Diff:
    hunks: Mapping[str, tuple[Lines, ...]] = field(default_factory=dict)
    after_deletions: Mapping[str, frozenset[int]] = field(default_factory=dict)
    """The lines of each file that the diff shows right below a deleted one."""

    @classmethod
    def of(cls, files: Iterable[Mapping[str, Any]]) -> Diff:
        """From GitHub's own patches, since a local diff may split hunks otherwise. A large file has no patch."""
        patches = {file["filename"]: file.get("patch") or "" for file in files}
        return cls(
            {path: tuple(_hunks(path, patch)) for path, patch in patches.items()},
            {path: frozenset(_after_deletions(patch)) for path, patch in patches.items()},
        )

    def part_of(self, lines: Lines) -> Lines | None:
        """The first stretch of `lines` that lies in one hunk."""
        return next(filter(None, map(lines.shared_with, self.hunks.get(lines.path, ()))), None)

    def deletes_within(self, lines: Lines) -> bool:
        return any(lines.first < line <= lines.last for line in self.after_deletions.get(lines.path, ()))


def _hunks(path: str, patch: str) -> Iterable[Lines]:
    for start, length in _HUNK_HEADER.findall(patch):
        yield Lines(path, int(start), int(start) + int(length or 1) - 1)


def _after_deletions(patch: str) -> Iterable[int]:
    line = 0
    for row in patch.split("\n"):
        if header := _HUNK_HEADER.match(row):
            line = int(header[1])
        elif row.startswith("-"):
            yield line
        elif not row.startswith("\\"):  # "\ No newline at end of file"
            line += 1
