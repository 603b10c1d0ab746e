"""Masks known values in a text.

Masking too much leaks too: `app.***.io/name` tells the reader that some password is `kubernetes`. So each way of
searching suits one kind of value.
"""

from __future__ import annotations

import base64
import json
import re
import string
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import Protocol, TypeAlias

MASK = "***"
SHORTEST_VALUE = 4
BASE64 = re.compile(r"[A-Za-z0-9+/]{8,}={0,2}")
PLAIN_WORDS = re.compile(r"[a-z]+([-_./][a-z]+)*")

Mask: TypeAlias = Callable[[str], str]
"""It keeps a text's number of lines."""
IsPublic: TypeAlias = Callable[[str], bool]
"""Whether a text is written outside Secrets."""

_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@]*:)(?!\$)[^\s/@]+(?=@)")
_COMMON_WORD = re.compile(r"[A-Z]?[a-z]{1,11}")
_CUT_SHORT = re.compile(r"([^\s`'\"]{4,200}?)(?=\.\.\.|…)")
_EDGE = r"\s`'\"=,()\[\]{}"
_ENDS_TOKEN = re.compile(f"[{_EDGE}]")
_LONGEST_TOKEN = 300
_FEW_NEEDLES = 100
"""Up to about so many, `str.find` for each is faster than one pass in Python."""
_FOLD = str.maketrans(string.ascii_uppercase + string.punctuation, string.ascii_lowercase + "-" * 32)


class SecretMatcher(Protocol):
    """A mask that is costly to make, and can be used with several notions of what is public."""

    def __call__(self, text: str, /, is_public: IsPublic = ...) -> str: ...


class Needles:
    """Finds many strings in a text, in a time that does not grow with their number."""

    def __init__(self, needles: Iterable[str]) -> None:
        self._needles = set(needles) - {""}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for needle in self._needles:
            self._lengths[needle[:SHORTEST_VALUE]].add(len(needle))
        self._widths = set(map(len, self._lengths))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        if len(self._needles) < _FEW_NEEDLES:
            for needle in self._needles:
                at = -1
                while (at := text.find(needle, at + 1)) >= 0:
                    yield at, at + len(needle)
            return
        for width in self._widths:
            for at in range(len(text) - width + 1):
                for length in self._lengths.get(text[at : at + width], ()):
                    if at + length <= len(text) and text[at : at + length] in self._needles:
                        yield at, at + length

    def found_in(self, text: str) -> list[str]:
        """The longest first."""
        return sorted({text[start:end] for start, end in self.spans(text)}, key=lambda each: (-len(each), each))


def in_turn(*masks: Mask) -> Mask:
    return lambda text: reduce(lambda masked, mask: mask(masked), masks, text)


def without_password(text: str) -> str:
    return _PASSWORD_IN_URL.sub(rf"\1{MASK}", text) if "@" in text else text


def anywhere(values: Iterable[str], is_public: IsPublic = lambda _: False) -> SecretMatcher:
    """For values that never occur by chance. It finds them respelt as a name, escaped, cut short, or in base64 too."""
    forms = {folded(form): value for value in values for form in _forms(value) if len(value) >= SHORTEST_VALUE}
    needles, in_order = Needles(forms), sorted(forms)

    def spans(text: str, is_public: IsPublic) -> list[tuple[int, int]]:
        plain = folded(text)
        found = ((forms[plain[start:end]], (start, end)) for start, end in needles.spans(plain))
        return [span for value, span in found if _is_apart(value, text, *span) and not is_public(value)]

    def is_prefix(text: str) -> bool:
        at = bisect_left(in_order, plain := folded(text))
        return at < len(in_order) and in_order[at].startswith(plain)

    def mask(text: str, /, is_public: IsPublic = is_public) -> str:
        if not forms:
            return text
        # A value that was encoded along with other text has no base64 of its own to look for.
        runs = ((run, decoded(run[0])) for run in BASE64.finditer(text) if len(run[0]) % 4 == 0)
        found = spans(text, is_public) + [run.span() for run, plain in runs if plain and spans(plain, is_public)]
        if "..." in text or "…" in text:
            found += [cut.span() for cut in _CUT_SHORT.finditer(text) if is_prefix(cut[1])]
        return _covered(text, found)

    return mask


def inside(values: Iterable[str], is_public: IsPublic) -> Mask:
    """For values that went into what the text is about: of any length, but not as part of a longer public word."""
    needles = Needles(folded(form) for value in values for form in _forms(value) if re.search(r"[^\W_]", form))

    def is_value(text: str, start: int, end: int) -> bool:
        if end - start < SHORTEST_VALUE and (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            return False
        token = _token_around(text, start, end)
        return len(token) <= end - start or not is_public(token)

    return lambda text: _covered(text, [span for span in needles.spans(folded(text)) if is_value(text, *span)])


def alone(shown: Mapping[str, str], is_public: IsPublic = lambda _: False) -> SecretMatcher:
    """For whole values, each with what may be shown of it: only where one is quoted as a whole."""
    needles = Needles(shown)

    def mask(text: str, /, is_public: IsPublic = is_public) -> str:
        for value in needles.found_in(text):
            if not is_public(value):
                pattern = rf"(?<![^{_EDGE}]){re.escape(value)}(?=[{_EDGE}]|[:.]?(\s|$))"
                text = re.sub(pattern, shown[value].replace("\\", r"\\"), text)
        return text

    return mask


def after_keys(entries: Iterable[tuple[str, str]]) -> Mask:
    """For any value, where it follows its key as YAML, JSON, Go or an env file writes them."""
    keys: dict[str, set[str]] = defaultdict(set)
    for key, value in filter(all, entries):
        for form in _forms(value):
            keys[form].add(key)
    needles = Needles(keys)

    def in_line(line: str) -> str:
        for form in needles.found_in(line):
            for key in (key for key in keys[form] if key in line):
                pattern = rf"""((?<![\w-]){re.escape(key)}\\?["']?[:=] ?\\?["']?){re.escape(form)}(?![^\W_])"""
                line = re.sub(pattern, rf"\1{MASK}", line)
        return line

    return lambda text: "\n".join(map(in_line, text.split("\n"))) if keys else text


def rare(values: Iterable[str], is_public: IsPublic) -> SecretMatcher:
    """`anywhere`, for all but the plain words, which may be a message's own."""
    return anywhere((each for each in values if not _COMMON_WORD.fullmatch(each)), is_public)


def folded(text: str) -> str:
    """Of the same length, and the same for texts that differ only in letter case or in the kind of punctuation."""
    return text.translate(_FOLD)


def decoded(text: str) -> str:
    """Empty if it is not text in base64."""
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        return ""


def encoded(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()


def _forms(value: str) -> set[str]:
    """Each of its lines: as it is, and as JSON and Go quote it."""
    lines = [line for line in map(str.strip, value.split("\n")) if line]
    return {form for line in lines for form in (line, json.dumps(line, ensure_ascii=False)[1:-1])}


def _is_apart(value: str, text: str, start: int, end: int) -> bool:
    """Plain words count only by themselves, and not as a key: `kubernetes` is not in `app.kubernetes.io`."""
    if not PLAIN_WORDS.fullmatch(value):
        return True
    return not re.match(r"[\w./-]", text[start - 1 : start]) and not re.match(r"[\w/:-]|\.\w", text[end : end + 2])


def _token_around(text: str, start: int, end: int) -> str:
    before = _ENDS_TOKEN.split(text[max(0, start - _LONGEST_TOKEN) : start])[-1]
    after = _ENDS_TOKEN.split(text[end : end + _LONGEST_TOKEN])[0]
    return (before + text[start:end] + after).rstrip(":.")


def _covered(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, done = list[str](), 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
