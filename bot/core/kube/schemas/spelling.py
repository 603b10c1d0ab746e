"""Which known name a wrong one was meant to be."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

_LONGEST_NAME = 100
_LEAST_LIKENESS = 0.8


def nearest(written: str, names: Iterable[str]) -> list[str]:
    """Those that are near it, the likeliest first."""
    if len(written) > _LONGEST_NAME:
        return []
    ranked = []
    for name in names:
        likeness = SequenceMatcher(None, _plain(written), _plain(name)).ratio()
        is_slip = len(name) > 2 and is_one_slip(_plain(written), _plain(name))
        if name != written and (is_slip or likeness >= _LEAST_LIKENESS):
            ranked.append((likeness < 1, not is_slip, -likeness, name))
    return [name for *_, name in sorted(ranked)]


def is_one_slip(written: str, meant: str) -> bool:
    """Whether a character was added, lost, mistyped or swapped with the next."""
    pairs = zip(written, meant, strict=False)
    same = next((at for at, (one, other) in enumerate(pairs) if one != other), min(len(written), len(meant)))
    one, other = written[same:], meant[same:]
    is_swapped = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return one != other and (one[1:] == other or one == other[1:] or one[1:] == other[1:] or is_swapped)


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()


def closest(word: str, choices: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The most similar, whatever its case. Unlike `nearest`, it may give `word` itself."""
    proper = {choice.lower(): choice for choice in choices}
    return next((proper[near] for near in get_close_matches(word.lower(), proper, 1, cutoff)), None)
