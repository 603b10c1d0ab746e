"""Answers "did you mean?" for words, paths and the names of objects."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from bot.core.source.tree import ROOT, clamp

_SEPARATOR = re.compile(r"[-_.]")
_SERIES = (set("abcdef"), set("xyz"))
_SHORTEST_WORD = 4
_MOST_TO_COMPARE = 500
_RESEMBLANCE = 0.85
_LONGEST_NAME = 100
_LEAST_LIKENESS = 0.8


def nearest(written: str, names: Iterable[str]) -> list[str]:
    """Those that are near it, the likeliest first."""
    if len(written) > _LONGEST_NAME:
        return []
    ranked = []
    for name in names:
        likeness = SequenceMatcher(None, _plain(written), _plain(name)).ratio()
        is_typo = len(name) > 2 and is_one_edit_apart(_plain(written), _plain(name))
        if name != written and (is_typo or likeness >= _LEAST_LIKENESS):
            ranked.append((likeness < 1, not is_typo, -likeness, name))
    return [name for *_, name in sorted(ranked)]


def is_one_edit_apart(written: str, meant: str) -> bool:
    """Whether a character was added, lost, mistyped or swapped with the next."""
    same = len(posixpath.commonprefix([written, meant]))
    one, other = written[same:], meant[same:]
    is_swapped = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return one != other and (one[1:] == other or one == other[1:] or one[1:] == other[1:] or is_swapped)


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()


def closest(word: str, choices: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The most similar, whatever its case. Unlike `nearest`, it may give `word` itself."""
    proper = {choice.lower(): choice for choice in choices}
    return next((proper[near] for near in get_close_matches(word.lower(), proper, 1, cutoff)), None)


def nearest_path(written: str, directory: str, choices: list[str], *, may_have_moved: bool = True) -> str | None:
    """The one among `choices` that `written`, a path from `directory`, nearly names. It is spelt in the same manner.

    Unless it `may_have_moved`, one that lies elsewhere must end with all that is written, and not only with its name.
    """
    name = clamp(f"{directory}/{written}")
    ending = "/" + (posixpath.basename(name) if may_have_moved else clamp(written))

    def likeness(choice: str) -> float:
        """Of the parts that differ, since long common directories would make anything look near."""
        ours, theirs = name.lower().split("/"), choice.lower().split("/")
        parts = ("/".join(part for part in one if part not in other) for one, other in ((ours, theirs), (theirs, ours)))
        first, second = (part.removesuffix(".yaml").removesuffix(".yml") for part in parts)
        return SequenceMatcher(None, first, second).ratio()

    same_name = [choice for choice in choices if f"/{choice}".endswith(ending)]
    ranked = sorted(get_close_matches(name, choices, 5, 0.5), key=likeness, reverse=True)
    near = [choice for choice in ranked if likeness(choice) >= _LEAST_LIKENESS]
    if len(near) > 1 and likeness(near[0]) == likeness(near[1]):
        return None
    if not (meant := near[:1] or (same_name if len(same_name) == 1 and "/" in written.removeprefix("./") else [])):
        return None
    return spelt_like(written, posixpath.relpath(f"/{meant[0]}", f"/{directory}"))


def spelt_like(written: str, relative: str) -> str:
    """The path `relative`, with a leading `./` and a trailing `/` if `written` has them."""
    lead = "./" if written.startswith("./") and not relative.startswith("..") and relative != ROOT else ""
    return lead + relative + "/" * written.endswith("/")


class Speller:
    """For the names of objects, of which there may be thousands, and many that differ on purpose."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = sorted(names)
        self._by_deletion: dict[str, set[str]] = defaultdict(set)
        self._by_word: dict[str, list[str]] = defaultdict(list)
        self._by_rarest_word: dict[str, list[str]] = defaultdict(list)
        for name in self._names:
            for word in set(_words(name)):
                self._by_word[word].append(name)
            for deletion in _deletions(name):
                self._by_deletion[deletion].add(name)
        for name in self._names:
            self._by_rarest_word[self._rarest_word(name)].append(name)

    def mistyped_as(self, written: str) -> list[str]:
        near = {name for deletion in _deletions(written) for name in self._by_deletion.get(deletion, ())}
        return sorted(name for name in near if is_typo(written, name))

    def resembling(self, written: str) -> list[str]:
        names = self._names if len(self._names) <= _MOST_TO_COMPARE else []
        return [name for name in get_close_matches(written, names, 3, _RESEMBLANCE) if not _are_siblings(written, name)]

    def reordered_as(self, written: str) -> list[str]:
        words = sorted(_words(written))
        names = self._by_word.get(self._rarest_word(written), ())
        return [name for name in names if len(name) == len(written) and sorted(_words(name)) == words]

    def reworded_as(self, written: str) -> list[str]:
        """Like `with_words_of`, but without the members of a series."""
        return [name for name in self.with_words_of(written) if not _are_siblings(written, name)]

    def with_words_of(self, written: str) -> list[str]:
        """One has all the words of the other, and more: `bitnami` and `bitnami-charts`."""
        words = set(_words(written))
        longer = {name for name in self._by_word.get(self._rarest_word(written), ()) if words < set(_words(name))}
        shorter = {name for word in words for name in self._by_rarest_word.get(word, ()) if set(_words(name)) < words}
        return sorted(longer | shorter)

    def _rarest_word(self, name: str) -> str:
        return min(_words(name), key=lambda word: len(self._by_word.get(word, ())))


def is_typo(written: str, meant: str) -> bool:
    """They differ in case and separators, or by one letter or one swap."""
    if written == meant or re.findall(r"\d+", written) != re.findall(r"\d+", meant):
        return False
    one, other = _without_separators(written), _without_separators(meant)
    if not is_one_edit_apart(one, other):
        return one == other
    return _is_garbled_word(written, meant) or not _are_siblings(written, meant)


def _is_garbled_word(written: str, meant: str) -> bool:
    """Short words one letter apart are often both real (`api`, `app`), but not after a swap or a doubled letter."""
    words = set(_words(written)) ^ set(_words(meant))
    if len(words) != 2 or max(map(len, words)) < 3:
        return False
    one, other = words
    return set(one) == set(other)


def _are_siblings(one: str, other: str) -> bool:
    """Members of a series: `app-1` and `app-2`, `db-eu` and `db-us`, `db` and `db-a`, `zonea` and `zoneb`."""
    is_lettered = one[:-1] == other[:-1] and any({one[-1:], other[-1:]} <= letters for letters in _SERIES)
    if is_lettered or re.findall(r"\d+", one) != re.findall(r"\d+", other):
        return True
    return max(map(len, set(_words(one)) ^ set(_words(other))), default=0) < _SHORTEST_WORD


def _words(name: str) -> list[str]:
    return _SEPARATOR.split(name.lower())


def _without_separators(name: str) -> str:
    return _SEPARATOR.sub("", name.lower())


def _deletions(name: str) -> set[str]:
    """The name with each character left out in turn. Two names that are one typo apart share one of these."""
    whole = _without_separators(name[:253])
    return {whole[:position] + whole[position + 1 :] for position in range(len(whole) + 1)}
