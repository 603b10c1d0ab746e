"""Tells a slip of the fingers from a name that merely resembles another."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches

from bot.core.kube.schemas.spelling import is_one_slip

_SEPARATOR = re.compile(r"[-_.]")
_SHORTEST_WORD = 4
_SERIES = (set("abcdef"), set("xyz"))
_MOST_TO_COMPARE = 500
_LIKENESS = 0.85


class Speller:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = sorted(names)
        self._by_remnant: dict[str, set[str]] = defaultdict(set)
        for name in self._names:
            for remnant in _remnants(name):
                self._by_remnant[remnant].add(name)

    def mistyped_as(self, written: str) -> list[str]:
        near = {name for remnant in _remnants(written) for name in self._by_remnant.get(remnant, ())}
        return sorted(name for name in near if is_typo(written, name))

    def resembling(self, written: str) -> list[str]:
        names = self._names if len(self._names) <= _MOST_TO_COMPARE else []
        return [name for name in get_close_matches(written, names, 3, _LIKENESS) if not _are_siblings(written, name)]

    def reordered_as(self, written: str) -> list[str]:
        words = sorted(_words(written))
        return [name for name in self._names if len(name) == len(written) and sorted(_words(name)) == words]

    def reworded_as(self, written: str) -> list[str]:
        """One has all the words of the other, and more: `bitnami` and `bitnami-charts`."""
        words = set(_words(written))
        nested = (name for name in self._names if (other := set(_words(name))) < words or words < other)
        return [name for name in nested if not _are_siblings(written, name)]


def is_typo(written: str, meant: str) -> bool:
    """They differ in case and separators, or by one letter or one swap."""
    if written == meant or re.findall(r"\d+", written) != re.findall(r"\d+", meant):
        return False
    one, other = _squashed(written), _squashed(meant)
    if not is_one_slip(one, other):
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


def _squashed(name: str) -> str:
    return _SEPARATOR.sub("", name.lower())


def _remnants(name: str) -> set[str]:
    """Two names that are one slip apart have one of these in common."""
    whole = _squashed(name[:253])
    return {whole[:position] + whole[position + 1 :] for position in range(len(whole) + 1)}
