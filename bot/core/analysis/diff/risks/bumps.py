"""What the numbers of two versions say about the step between them."""

from __future__ import annotations

import re
from typing import NamedTuple

from bot.core.analysis.diff.changes import Bump
from bot.core.analysis.diff.rollout import production_and_staging
from bot.core.message import Message, listing, msg

_VERSION = r"([~^>= ]*)((?:[A-Za-z_]+[-/])*)[vV]?(\d{1,18}(?:\.\d{1,18}){0,3})(\.[xX*].*|[-+_@ ,].*|[a-z]+\d*)?"
_PRERELEASE = r"(?i)(?<![a-z])(alpha|beta|rc|pre|preview|snapshot)(?![a-z])"
_YEARS = 1900
_BUILD_NUMBERS = 100


class _Version(NamedTuple):
    prefix: str
    numbers: tuple[int, ...]
    """Of a range, its lower bound."""
    is_range: bool
    has_major: bool
    """Its first number is no date and no build number."""
    is_prerelease: bool


def major(bump: Bump, is_written: bool) -> Message | None:
    old, new = _read(bump.old), _read(bump.new)
    if not (bump.name and old and new and old.prefix == new.prefix and old.has_major and new.has_major):
        return None
    if new.numbers[0] > old.numbers[0]:
        return bump.words
    # Nearly every chart has a sidecar below 1.0, and its authors have tried the two together.
    is_minor = new.numbers[0] == 0 and len(old.numbers) > 1 and new.numbers[:2] > old.numbers[:2]
    return msg("{} (before 1.0, a minor version may break)", bump.words) if is_minor and is_written else None


def downgrade(bump: Bump, is_written: bool) -> Message | None:
    return bump.words if bump.name and _is_older(bump.new, bump.old) else None


def prerelease(bump: Bump, is_written: bool) -> Message | None:
    old, new = _read(bump.old), _read(bump.new)
    is_new = old and new and new.is_prerelease and not old.is_prerelease and not new.is_range
    return bump.words if is_new and is_written else None


def skips_staging(bump: Bump, is_written: bool) -> Message | None:
    others = [(each.version, name) for each in bump.elsewhere for name in each.clusters]
    production, staging = production_and_staging({*bump.clusters, *(name for _, name in others)})
    if production.isdisjoint(bump.clusters) or not staging.isdisjoint(bump.clusters):
        return None
    staged = [(version, name) for version, name in others if name in staging]
    behind = sorted({name for version, name in staged if version == bump.old or _is_older(version, bump.new)})
    is_tried = any(version == bump.new or _is_older(bump.new, version) for version, _ in staged)
    if not behind or is_tried or _is_older(bump.new, bump.old):
        return None
    return msg("{} has not been tried on {}, and will run", bump.words, listing(behind))


def _is_older(text: str, other_text: str) -> bool:
    one, other = _read(text), _read(other_text)
    if not (one and other and one.prefix == other.prefix and one.has_major == other.has_major):
        return False
    if not one.has_major and len(one.numbers) != len(other.numbers):
        return False  # another way of numbering
    # `1.2` follows every `1.2.x`, so only the numbers that both have count.
    shared = min(len(one.numbers), len(other.numbers), 1 if one.is_range or other.is_range else 4)
    return one.numbers[:shared] < other.numbers[:shared]


def _read(text: str) -> _Version | None:
    """None for a branch, a commit or a digest."""
    if len(text) > 200 or not (parts := re.fullmatch(_VERSION, text)):
        return None
    written, rest = parts[3].split("."), parts[4] or ""
    numbers = tuple(map(int, written))
    if len(written) == 1 and (re.match(r"[a-z]", rest) or len(written[0]) in (7, 40) or parts[2] == "sha-"):
        return None  # a commit that starts with digits
    is_date = numbers[0] >= _YEARS or (numbers[0] >= 18 and bool(re.fullmatch(r"0\d", "".join(written[1:2]))))
    is_build = len(written) == 1 and not rest.startswith(".") and (numbers[0] >= _BUILD_NUMBERS or bool(parts[2]))
    is_range = bool(parts[1].strip("= ")) or rest.startswith((".", " ", ","))
    return _Version(parts[2], numbers, is_range, not (is_date or is_build), bool(re.search(_PRERELEASE, rest)))
