"""Aligns two sequences. difflib alone takes minutes over a long text of similar lines, so it gets only short parts."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

_MOST_COMPARISONS = 200 * 200
_ROUNDS = 3


def aligned(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[range, range, bool]]:
    """Stretches of both, in order, and whether they are equal."""
    for before, after, is_equal in _aligned(old, new, range(len(old)), range(len(new)), _ROUNDS):
        yield from [(before, after, is_equal)] if before or after else ()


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
    """As in a patience diff: the longest run of items that each side has once, and both in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: at for at, item in enumerate(new) if in_new[item] == in_old[item] == 1}
    tops: list[tuple[int, int]] = []
    previous = {}
    for pair in ((at, places[item]) for at, item in enumerate(old) if item in places):
        pile = bisect_left(tops, pair[1], key=lambda top: top[1])
        previous[pair] = tops[pile - 1] if pile else None
        tops[pile : pile + 1] = [pair]
    run = tops[-1:]
    while run and (earlier := previous[run[-1]]):
        run.append(earlier)
    return run[::-1]
