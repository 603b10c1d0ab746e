"""Tells which file became which, by their likeness, as Git does."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import SequenceMatcher

from bot.core.source.tree import YAML_SUFFIXES, File

_LEAST_LIKENESS = 0.5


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
