"""Tells which file became which, by their likeness, as Git does."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from functools import cache

from bot.core.source.tree import Blob, File, Tree

_RENAMED = 0.5
"""The least likeness of a renamed file, as in Git."""
_SPLIT_OFF = 1 / 3
"""The least likeness of a file that was one part of a larger one."""
_MOST_CANDIDATES = 20
_EMPTY = Blob.of(b"").digest

_Candidate = tuple[float, File, File]
"""The likeness of two files, and then the files."""


def renames(removed: Sequence[File], added: Sequence[File], wanted: Set[str]) -> dict[str, File]:
    """What each of the `wanted` among the removed files became. No file has two origins."""
    became: dict[str, File] = {}
    taken: set[File] = set()

    def pair(candidates: Iterable[_Candidate]) -> None:
        for _, old, new in sorted(candidates, key=_rank, reverse=True):
            if old.path not in became and new not in taken:
                became[old.path] = new
                taken.add(new)

    movable = [old for old in removed if old.blob.digest != _EMPTY]
    identical = _Index(added, lambda file: [(file.blob.digest, each) for each in _path_traits(file)])
    pair((1, old, new) for old in movable for new in identical.nearest(old))
    # Many identical files with unrelated names all get the same few candidates. The rest are paired in order.
    left = defaultdict[str, list[File]](list)
    for new in reversed(added):
        left[new.blob.digest] += [] if new in taken else [new]
    pair([(1, old, same.pop()) for old in movable if old.path not in became and (same := left[old.blob.digest])])
    if rest := [old for old in removed if old.path in wanted and old.path not in became]:
        pair(_alike(rest, [new for new in added if new not in taken], _RENAMED))
    return {path: new for path, new in became.items() if path in wanted}


def origins(head: Tree, base: Tree) -> dict[str, str]:
    """For each new file, the removed one that it was renamed from, or that it was split off."""
    removed = [file for path, file in base.files.items() if path not in head.files]
    added = [file for path, file in head.files.items() if path not in base.files]
    found = {new.path: old for old, new in renames(removed, added, {each.path for each in removed}).items()}
    rest = [new for new in added if new.path not in found] if removed else []
    for _, new, old in sorted(_alike(rest, removed, _SPLIT_OFF) if rest else (), key=_rank, reverse=True):
        found.setdefault(new.path, old.path)
    return found


class _Index:
    """Finds the few files that share the rarest traits with another, so that no file is compared with all."""

    def __init__(self, files: Sequence[File], traits: Callable[[File], Iterable[Hashable]]) -> None:
        self._traits, self._files = traits, defaultdict[Hashable, list[File]](list)
        for file in files:
            for trait in traits(file):
                self._files[trait].append(file)

    def nearest(self, file: File) -> list[File]:
        found: dict[File, None] = {}
        for group in sorted((self._files.get(trait, []) for trait in self._traits(file)), key=len):
            found.update(dict.fromkeys(group[:_MOST_CANDIDATES]))
            if len(found) >= _MOST_CANDIDATES:
                break
        return list(found)


def _alike(files: Sequence[File], others: Sequence[File], least: float) -> Iterator[_Candidate]:
    """Git's measure: the bytes of the lines in common, as a share of the larger file."""
    lines = cache(lambda file: Counter(file.blob.data.splitlines()))
    size = cache(lambda file: _size(lines(file)))
    by_line, by_path = _Index(others, lines), _Index(others, _path_traits)
    for file in files:
        for other in dict.fromkeys(by_line.nearest(file) + by_path.nearest(file)):
            if (likeness := _size(lines(file) & lines(other)) / max(size(file), size(other), 1)) >= least:
                yield likeness, file, other


def _size(lines: Counter[bytes]) -> int:
    return sum((len(line) + 1) * count for line, count in lines.items())


def _path_traits(file: File) -> list[str]:
    """For `a/b/c`: `a`, `b`, `c`, `a/b/c`, `b/c`, and the empty string, which all paths share."""
    parts = file.path.split("/")
    return list(dict.fromkeys([*parts, *("/".join(parts[at:]) for at in range(len(parts) + 1))]))


def _rank(candidate: _Candidate) -> tuple[float, int]:
    """Of equally like files, the one whose path shares the most parts. The file's own name counts twice."""
    likeness, one, other = candidate
    before, after = one.path.split("/"), other.path.split("/")
    return likeness, len({*before} & {*after}) + (before[-1] == after[-1])
