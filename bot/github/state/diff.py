"""The lines of a pull request that can take a comment."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct, field

_HUNK_HEADER = re.compile(r"@@ -\S+ \+(\d+)(?:,(\d+))? @@")


class Lines(Struct, frozen=True):
    """Lines of a file at the head, both ends included."""

    path: str
    first: int
    last: int

    def shared_with(self, other: Lines) -> Lines | None:
        first, last = max(self.first, other.first), min(self.last, other.last)
        return Lines(self.path, first, last) if self.path == other.path and first <= last else None


class Diff(Struct, frozen=True):
    hunks: Mapping[str, list[Lines]] = field(default_factory=dict)
    after_deletions: Mapping[str, set[int]] = field(default_factory=dict)
    """The lines of each file that the diff shows right below a deleted one."""

    @classmethod
    def of(cls, files: Iterable[Mapping[str, Any]]) -> Diff:
        """From GitHub's own patches, since a local diff may split hunks otherwise. A large file has no patch."""
        hunks, after_deletions, line = defaultdict(list), defaultdict(set), 0
        for file in files:
            path = file["filename"]
            for row in (file.get("patch") or "").split("\n"):
                if header := _HUNK_HEADER.match(row):
                    line = int(header[1])
                    hunks[path].append(Lines(path, line, line + int(header[2] or 1) - 1))
                elif row.startswith("-"):
                    after_deletions[path].add(line)
                elif not row.startswith("\\"):  # "\ No newline at end of file"
                    line += 1
        return cls(hunks, after_deletions)

    def part_of(self, lines: Lines) -> Lines | None:
        """The first stretch of `lines` that lies in one hunk."""
        return next(filter(None, map(lines.shared_with, self.hunks.get(lines.path, ()))), None)

    def deletes_within(self, lines: Lines) -> bool:
        return any(lines.first < line <= lines.last for line in self.after_deletions.get(lines.path, ()))
