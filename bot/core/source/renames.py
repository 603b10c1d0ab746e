"""Tells which file became which, by their likeness, as Git does."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from difflib import SequenceMatcher
from itertools import product

from bot.core.source.tree import YAML_SUFFIXES, Blob, File

_LEAST_LIKENESS = 0.5
_EMPTY = Blob.of(b"").digest


def renames(removed: Sequence[File], added: Sequence[File], wanted: Set[str]) -> dict[str, File]:
    """What each of the `wanted` among the removed files became. No file has two origins."""
    became: dict[str, File] = {}
    taken: set[File] = set()

    def pair(candidates: Iterable[tuple[float, File, File]]) -> None:
        for _, old, new in sorted(candidates, key=lambda each: (-each[0], -_nearness(each[1], each[2]))):
            if old.path not in became and new not in taken:
                became[old.path] = new
                taken.add(new)

    pair(_unchanged(removed, added))
    if rest := [old for old in removed if old.path in wanted and old.path not in became]:
        pair(_alike(rest, [new for new in added if new not in taken]))
    return {path: new for path, new in became.items() if path in wanted}


def _unchanged(removed: Sequence[File], added: Sequence[File]) -> Iterator[tuple[float, File, File]]:
    by_digest = defaultdict(list)
    for new in added:
        by_digest[new.blob.digest].append(new)
    return ((1, old, new) for old in removed if old.blob.digest != _EMPTY for new in by_digest[old.blob.digest])


def _alike(removed: Sequence[File], added: Sequence[File]) -> Iterator[tuple[float, File, File]]:
    """Git's measure: the bytes of the lines in common, as a share of the larger file."""
    lines = {file: Counter(file.blob.data.splitlines(keepends=True)) for file in (*removed, *added)}
    for old, new in product(removed, added):
        common = sum(len(line) * count for line, count in (lines[old] & lines[new]).items())
        if (likeness := common / max(len(old.blob.data), len(new.blob.data), 1)) >= _LEAST_LIKENESS:
            yield likeness, old, new


def _nearness(old: File, new: File) -> int:
    """The parts that their paths share, the file's own name counting twice. It is asked of many pairs."""
    before, after = old.path.split("/"), new.path.split("/")
    return len({*before} & {*after}) + (before[-1] == after[-1])


def most_like(file: File, candidates: Iterable[File]) -> File | None:
    """Of equally like contents, the one with the nearest name."""
    akin = [each for each in candidates if each.path.endswith(YAML_SUFFIXES) == file.path.endswith(YAML_SUFFIXES)]
    same = [each for each in akin if each.blob.digest == file.blob.digest]
    likeness = {each: 1.0 if same else line_matcher(each, file).quick_ratio() for each in same or akin}
    if (best := max(likeness.values(), default=0)) < _LEAST_LIKENESS:
        return None
    tied = (each for each in likeness if likeness[each] == best)
    return max(tied, key=lambda each: SequenceMatcher(None, each.path, file.path).ratio())


def line_matcher(old: File, new: File) -> SequenceMatcher[str]:
    before, after = ([line.rstrip() for line in file.text.lines] for file in (old, new))
    return SequenceMatcher(None, before, after)
