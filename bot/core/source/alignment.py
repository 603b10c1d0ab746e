"""Aligns two sequences, such as the lines of two files.

difflib alone takes minutes over a long text of similar lines, so a long text is first cut up as in a patience diff.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from bot.core.source.tree import File

_MOST_COMPARISONS = 200 * 200
_ROUNDS = 3


class Block(NamedTuple):
    """A run of items that is kept, or that one edit replaces. Positions count from 0."""

    old: range
    new: range
    is_equal: bool


class LineDiff:
    def __init__(self, old: File, new: File, trim: Callable[[str], str] = str.rstrip) -> None:
        self.blocks = aligned(*([trim(line) for line in file.text.lines] for file in (old, new)))
        self.edits = [each for each in self.blocks if not each.is_equal]
        self.deletions = {each.new.start for each in self.edits if not each.new}
        """The positions in the new file at which lines were only taken out."""

    def around_old(self, position: int) -> Block | None:
        at = bisect_right(self.blocks, position, key=lambda each: each.old.stop)
        return self.blocks[at] if at < len(self.blocks) else None

    def around_new(self, position: int) -> Block | None:
        at = bisect_right(self.blocks, position, key=lambda each: each.new.stop)
        return self.blocks[at] if at < len(self.blocks) else None


line_diff = lru_cache(maxsize=256)(LineDiff)
"""A file with many findings is compared once."""


def aligned(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Block]:
    """Blocks that cover both sequences, in order. Equal and unequal ones alternate."""
    blocks = (each for each in _aligned(old, new, range(len(old)), range(len(new)), _ROUNDS) if each[0] or each[1])
    runs = [list(run) for _, run in groupby(blocks, key=lambda each: each[2])]
    return [
        Block(range(run[0][0].start, run[-1][0].stop), range(run[0][1].start, run[-1][1].stop), run[0][2])
        for run in runs
    ]


def common_start(old: Sequence[object], new: Sequence[object]) -> int:
    shorter = min(len(old), len(new))
    return next((at for at in range(shorter) if old[at] != new[at]), shorter)


def _aligned(
    old: Sequence[Hashable], new: Sequence[Hashable], before: range, after: range, rounds: int
) -> Iterator[tuple[range, range, bool]]:
    """`before` and `after` are the positions that `old` and `new` have in the whole."""
    start = common_start(old, new)
    end = common_start(old[start:][::-1], new[start:][::-1])
    was, now = slice(start, len(old) - end), slice(start, len(new) - end)
    last = before[was.stop :], after[now.stop :], True
    yield before[:start], after[:start], True
    old, new, before, after = old[was], new[now], before[was], after[now]
    if len(old) * len(new) <= _MOST_COMPARISONS:
        for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            yield before[old_from:old_to], after[new_from:new_to], tag == "equal"
    elif rounds and (anchors := _anchors(old, new)):
        for (old_from, new_from), (old_to, new_to) in pairwise([(0, 0), *anchors, (len(old), len(new))]):
            was, now = slice(old_from, old_to), slice(new_from, new_to)
            yield from _aligned(old[was], new[now], before[was], after[now], rounds - 1)
    else:
        yield before, after, False
    yield last


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The longest run of items that each side has once, and both in the same order.

    If no item is unique, those that both sides have equally often serve: the first with the first, and so on.
    """
    in_old, in_new = Counter(old), Counter(new)
    shared = {item for item, count in in_old.items() if in_new[item] == count}
    shared = {item for item in shared if in_old[item] == 1} or shared
    places = defaultdict[Hashable, list[int]](list)
    for at in reversed(range(len(new))):
        places[new[at]] += [at] if new[at] in shared else []
    tops: list[tuple[int, int]] = []
    previous = {}
    for pair in ((at, places[item].pop()) for at, item in enumerate(old) if item in shared):
        pile = bisect_left(tops, pair[1], key=lambda top: top[1])
        previous[pair] = tops[pile - 1] if pile else None
        tops[pile : pile + 1] = [pair]
    run = tops[-1:]
    while run and (earlier := previous[run[-1]]):
        run.append(earlier)
    return run[::-1]
