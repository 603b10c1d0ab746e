"""Versions and ranges as Masterminds/semver reads them, which both Flux and Helm use."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from msgspec import Struct

from bot.core.message import Message, msg
from bot.core.remote.results import AbsentError

_WORDS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"v?([0-9]{{1,20}})(?:\.([0-9]{{1,20}}))?(?:\.([0-9]{{1,20}}))?(?:-({_WORDS}))?(?:\+{_WORDS})?")
_BOUND = rf"v?[0-9xX*]+(?:\.[0-9xX*]+){{0,2}}(?:-{_WORDS})?(?:\+{_WORDS})?"
_OPERATOR = r"!=|>=|=>|<=|=<|~>|[=><~^]"
_TERM = rf"(?:({_OPERATOR})\s*)?({_BOUND})"
_TERMS = rf"{_TERM}(?:(?:\s+|\s*,\s*){_TERM})*"
# In `1 - 2`, Masterminds takes a `|` for a digit.
_SPAN = rf"\s*({_BOUND})\s+-\s+({_BOUND})\s*".replace("xX*", "xX*|")
_LONGEST = 512


class Version(Struct, frozen=True, order=True):
    """Build metadata makes no difference."""

    numbers: tuple[int, int, int]
    is_release: bool = True
    prerelease: tuple[tuple[bool, int, str], ...] = ()


class _Term(Struct, frozen=True):
    operator: str
    bound: Version
    given: int
    """How many of the three numbers are written, and are no wildcard."""

    def accepts(self, version: Version) -> bool:
        bound, given = self.bound, self.given

        def shares(count: int) -> bool:
            return version.numbers[:count] == bound.numbers[:count]

        match self.operator:
            case "<":
                return version < bound
            case ">=" | "=>":
                return version >= bound
            case ">":
                return version.numbers[:given] > bound.numbers[:given] if given in (1, 2) else version > bound
            case "<=" | "=<":
                return version <= bound if given == 3 else version.numbers[: given or 2] <= bound.numbers[: given or 2]
            case "!=" if given in (1, 2):
                return not shares(given) or (given == 2 and version.prerelease != bound.prerelease)
            case "!=":
                return version != bound
            case "^":
                fixed = 1 if bound.numbers[0] or given == 1 else 2 if bound.numbers[1] or given == 2 else 3
                return version >= bound and shares(fixed)
            case "" | "=" if given == 3:
                return version == bound
            case _:
                is_open = bound.numbers == (0, 0, 0) and given in (0, 3)
                return version >= bound and (is_open or shares(1 if given == 1 else 2))


class Constraint(Struct, frozen=True):
    alternatives: tuple[tuple[_Term, ...], ...]

    def accepts(self, version: Version) -> bool:
        """A prerelease is accepted only by an alternative that names one."""
        return any(
            all(term.accepts(version) for term in terms)
            for terms in self.alternatives
            if version.is_release or not all(term.bound.is_release for term in terms)
        )


def parse_version(text: str) -> Version | None:
    """As Helm does: `v1.2` is 1.2.0."""
    if len(text) > _LONGEST or not (parts := _VERSION.fullmatch(text)):
        return None
    words = parts[4].split(".") if parts[4] else []
    if any(re.fullmatch("0[0-9]+", word) for word in words):
        return None
    prerelease = tuple((False, int(word), "") if word.isdigit() else (True, 0, word) for word in words)
    return Version((int(parts[1]), int(parts[2] or 0), int(parts[3] or 0)), not words, prerelease)


def parse_full_version(text: str) -> Version | None:
    """As Flux does, which wants three parts."""
    return parse_version(text) if text.count(".") >= 2 else None


def parse_constraint(text: str) -> Constraint | None:
    if len(text) > _LONGEST:
        return None
    alternatives = []
    for alternative in re.sub(_SPAN, r">= \1, <= \2 ", text).split("||"):
        terms = [_term(operator, bound) for operator, bound in re.findall(_TERM, alternative)]
        if not re.fullmatch(_TERMS, alternative.strip()) or None in terms:
            return None
        alternatives.append(tuple(filter(None, terms)))
    return Constraint(tuple(alternatives))


def satisfies(version: str, constraint: str) -> bool:
    """As Helm matches a dependency or a `kubeVersion`. False if either cannot be read."""
    parsed, wanted = parse_version(version), parse_constraint(constraint)
    return bool(parsed and wanted and wanted.accepts(parsed))


def newest_first(texts: Iterable[str]) -> tuple[str, ...]:
    """Equal versions keep their order, and what is no version comes last."""
    return tuple(sorted(texts, key=lambda text: parse_version(text) or Version((-1, 0, 0)), reverse=True))


def matching(texts: Iterable[str], constraint: str) -> tuple[str, ...]:
    """Those that Flux would choose from, newest first."""
    wanted = parse_constraint(constraint)
    return newest_first(text for text in texts if wanted and (it := parse_full_version(text)) and wanted.accepts(it))


def _term(operator: str, bound: str) -> _Term | None:
    core = re.split("[-+]", bound)[0]
    numbers = [*core.removeprefix("v").split("."), "x", "x", "x"]
    given = min(3, next(place for place, number in enumerate(numbers) if number in ("x", "X", "*")))
    version = parse_version(".".join(numbers[:given] or ["0"]) + bound[len(core) :])
    return _Term(operator, version, given) if version else None


def in_range(offered: Collection[str], wanted: str, subject: Message) -> tuple[str, ...]:
    """Of all the versions that a host lists, those that match, newest first. Raises AbsentError if none does."""
    if found := matching(offered, wanted):
        return found
    if parse_full_version(wanted):
        reason = msg("{} has no version {}", subject, wanted)
    elif parse_constraint(wanted):
        reason = msg("{} has no version that matches {}", subject, wanted)
    else:
        reason = msg("{} has no version {}, which is not a valid range either", subject, wanted)
    raise AbsentError(reason, newest_first(offered))
