"""Lines that a change takes out. The head has no place for them, so a report shows them as the base had them."""

from __future__ import annotations

from msgspec import Struct

from bot.core.source.alignment import line_diff
from bot.core.source.tree import File, Tree

_MOST_ABOVE, _MOST_BELOW = 3, 6


class RemovedLines(Struct, frozen=True, eq=False):
    file: File
    """The base's version."""
    numbers: range
    """From 1."""
    is_whole_file: bool


def removed_at(file: File, line: int, head: Tree) -> RemovedLines | None:
    """That line of the base's file, and a few around it that are removed too. None if the head keeps the line."""
    if file.is_external or file.derived:
        return None
    gone, later = range(len(file.text.lines)), head.files.get(file.path)
    if later:
        block = line_diff(file, later, str.strip).around_old(line - 1)
        if not block or block.is_equal:
            return None
        gone = block.old

    def goes_too(number: int) -> bool:
        return number - 1 in gone and not file.text.content_of(number).startswith("---")

    first = last = line
    while line - first < _MOST_ABOVE and goes_too(first - 1):
        first -= 1
    while last - line < _MOST_BELOW and goes_too(last + 1):
        last += 1
    return RemovedLines(file, range(first, last + 1), is_whole_file=later is None)
