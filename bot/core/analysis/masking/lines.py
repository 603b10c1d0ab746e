"""Masks the values of Secrets in the lines of a file. It goes by their looks, since the file may be broken."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from bot.core.analysis.masking.search import MASK, without_password
from bot.core.source.text import Text

_SEPARATOR = re.compile(r"---\s*(#.*)?$")
_SECRET_KIND = r"""["']?kind["']?\s*:\s*["']?Secrets?\b"""
_HOLDS_SECRET = re.compile(rf"{_SECRET_KIND}|secrets?Generator|stringData", re.IGNORECASE)
_MARGIN = re.compile(r"""^( *)["'\w]""", re.MULTILINE)
_KEY = re.compile(r"""(\s*(?:- +)*)["']?([\w./-]+)["']?:(?:\s+|$)""")
_HARMLESS = re.compile(r"\s*$|[<=>|]{7}|(apiVersion|kind|type|immutable):\s*[\w./\"'-]+\s*$")
_VALUE_KEYS = ("data", "stringData", "literals", "value")


def masked_lines(text: Text, *, is_wholly_secret: bool) -> list[str]:
    """Without their endings."""
    lines = [line.removesuffix("\n").removesuffix("\r") for line in text.lines]
    # Where a carriage return alone ends the lines, or NULs stand between the letters, no key can be told.
    is_garbled = any("\r" in line or "\0" in line for line in lines)
    if is_wholly_secret or (is_garbled and may_hold_secret(text.chars.replace("\0", ""))):
        return list(map(_masked, lines))
    lines = list(map(without_password, lines))
    shown: list[str] = []
    starts = [0, *(number for number, line in enumerate(lines) if _SEPARATOR.match(line)), len(lines)]
    for start, end in pairwise(starts):
        document = "\n".join(lines[start:end])
        if _is_secret(document):
            shown += _in_secret(lines[start:end])
        else:
            shown += _in_other(lines[start:end]) if may_hold_secret(document) else lines[start:end]
    return shown


def may_hold_secret(chars: str) -> bool:
    return _HOLDS_SECRET.search(chars) is not None


def _is_secret(document: str) -> bool:
    """Also one that is indented as a whole, or whose kind is misspelt or lost."""
    margin = len(found[1]) if (found := _MARGIN.search(document)) else 0
    pattern = rf"""^ {{0,{margin + 1}}}({_SECRET_KIND}|["']?stringData\b)|^\s*\{{.*{_SECRET_KIND}"""
    return re.search(pattern, document, re.MULTILINE | re.IGNORECASE) is not None


def _in_secret(lines: list[str]) -> Iterator[str]:
    """A value may have slipped anywhere, so only what is known to be harmless shows."""
    section, block_depth = "", None
    for line in lines:
        key, indent = _KEY.match(line), len(line) - len(line.lstrip())
        if block_depth is not None and (indent > block_depth or not line.strip()):
            yield line[:indent] + MASK * bool(line.strip())  # in a block, what looks like a key is text too
            continue
        block_depth = indent if re.search(r"[|>][-+\d]*\s*$", line) else None
        if key and (not key[1] or key[2] in ("metadata", *_VALUE_KEYS)):
            section = key[2]
        is_identity = (
            key and section == "metadata" and key[2] in ("metadata", "name", "namespace") and line.count("{") < 2
        )
        yield line if is_identity or _HARMLESS.match(line) or _SEPARATOR.match(line) else _masked(line)


def _in_other(lines: list[str]) -> Iterator[str]:
    """A document that holds a Secret somewhere inside: in a patch, a list or a generator."""
    depth = None
    for line in lines:
        key, indent = _KEY.match(line), len(line) - len(line.lstrip())
        if depth is not None and line.strip() and indent <= depth and not (indent == depth and line[indent] == "-"):
            depth = None
        if depth is None and key and key[2] in _VALUE_KEYS:
            depth = len(key[1])
        is_inline = re.search(r"""[{,]\s*["']?(data|stringData|literals|value)["']?:|^\s*- +["']?[\w.-]+=""", line)
        yield _masked(line) if depth is not None or is_inline else line


def _masked(line: str) -> str:
    key = _KEY.match(line) or re.match(r"""\s*(- +)?(["']?[\w.-]+=(?=[^=]))?""", line)
    assert key
    return line if not line[key.end() :].strip("|>+- ") else line[: key.end()] + MASK
