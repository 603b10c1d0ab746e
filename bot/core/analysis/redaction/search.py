"""Masks known values in a text.

A mask over a word that stands there for another reason would tell the reader that word. So each way of searching says
how sure it must be.
"""

from __future__ import annotations

import base64
import json
import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import TypeAlias

MASK = "***"
SHORTEST_SOUGHT = 4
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
_TOKEN = re.compile(rf"[^{_EDGE}]*")
_LONGEST_TOKEN = 300
_FOLD = str.maketrans(string.ascii_uppercase + string.punctuation, string.ascii_lowercase + "-" * 32)


def in_turn(*masks: Mask) -> Mask:
    return lambda text: reduce(lambda masked, mask: mask(masked), masks, text)


def without_password(text: str) -> str:
    return _PASSWORD_IN_URL.sub(rf"\1{MASK}", text) if "@" in text else text


def anywhere(values: Iterable[str], is_public: IsPublic = lambda _: False) -> Mask:
    """For values that stand nowhere by chance: also respelt as a name, escaped, cut short, or in base64."""
    forms = {folded(form): value for value in values for form in _forms(value) if len(value) >= SHORTEST_SOUGHT}
    by_start: dict[str, list[str]] = {}
    for form in sorted(forms, key=len, reverse=True):
        by_start.setdefault(form[:SHORTEST_SOUGHT], []).append(form)

    def spans(text: str) -> list[tuple[int, int]]:
        plain = folded(text)
        # Either way the work is bounded by the length of the text.
        starts = by_start if len(by_start) < 200 else {plain[at : at + SHORTEST_SOUGHT] for at in range(len(plain))}
        present = (form for start in starts if start in by_start and start in plain for form in by_start[start])
        return [
            found.span()
            for form in present
            if form in plain and not is_public(forms[form])
            for found in re.finditer(re.escape(form), plain)
            if _is_apart(forms[form], text, *found.span())
        ]

    def is_start(text: str) -> bool:
        plain = folded(text)
        return any(form.startswith(plain) for form in by_start.get(plain[:SHORTEST_SOUGHT], ()))

    def mask(text: str) -> str:
        # A value that was encoded along with other text has no base64 of its own to look for.
        runs = ((run, decoded(run[0])) for run in BASE64.finditer(text) if len(run[0]) % 4 == 0)
        found = spans(text) + [run.span() for run, plain in runs if plain and spans(plain)]
        if "..." in text or "…" in text:
            found += [cut.span() for cut in _CUT_SHORT.finditer(text) if is_start(cut[1])]
        return _covered(text, found)

    return mask if forms else str


def inside(values: Iterable[str], is_public: IsPublic) -> Mask:
    """For values that went into what the text is about: of any length, but not as part of a longer public word."""
    forms = {folded(form) for value in values for form in _forms(value) if re.search(r"[^\W_]", form)}

    def mask(text: str) -> str:
        plain, found = folded(text), []
        for form in (form for form in forms if form in plain):
            edge = r"[^\W_]" if len(form) < SHORTEST_SOUGHT else r"\0"
            for match in re.finditer(rf"(?<!{edge}){re.escape(form)}(?!{edge})", plain):
                token = _token_around(text, *match.span())
                if len(token) <= len(form) or not is_public(token):
                    found.append(match.span())
        return _covered(text, found)

    return mask if forms else str


def alone(shown: Mapping[str, str], is_public: IsPublic = lambda _: False) -> Mask:
    """For whole values, each with what may be shown of it: only where one is quoted as a whole."""
    longest_first = sorted(filter(None, shown), key=len, reverse=True)

    def mask(text: str) -> str:
        for value in longest_first:
            if value in text and not is_public(value):
                pattern = rf"(?<![^{_EDGE}]){re.escape(value)}(?=[{_EDGE}]|[:.]?(\s|$))"
                text = re.sub(pattern, shown[value].replace("\\", r"\\"), text)
        return text

    return mask


def after_keys(entries: Iterable[tuple[str, str]]) -> Mask:
    """For any value, where it follows its key as YAML, JSON, Go or an env file writes them."""
    kept = sorted({each for each in entries if all(each)}, key=lambda each: (-len(each[1]), each))

    def mask(text: str) -> str:
        for key, value in kept:
            for form in _forms(value) if key in text else ():
                pattern = rf"""((?<![\w-]){re.escape(key)}\\?["']?[:=] ?\\?["']?){re.escape(form)}(?![^\W_])"""
                text = re.sub(pattern, rf"\1{MASK}", text) if form in text else text
        return text

    return mask


def uncommon(values: Iterable[str]) -> Iterator[str]:
    """A plain word may be one of a message's own."""
    return (each for each in values if not _COMMON_WORD.fullmatch(each))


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
    before = _TOKEN.match(text[max(0, start - _LONGEST_TOKEN) : start][::-1])
    after = _TOKEN.match(text, end, end + _LONGEST_TOKEN)
    assert before
    assert after
    return text[start - before.end() : after.end()].rstrip(":.")


def _covered(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, done = list[str](), 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
