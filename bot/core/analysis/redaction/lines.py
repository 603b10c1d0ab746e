"""Masks the values of Secrets in the lines of a file, which may be broken."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile, groupby, pairwise
from typing import NamedTuple

from bot.core.analysis.redaction.heuristics import is_credential, is_data_key, is_like
from bot.core.analysis.redaction.masks import MASK, without_password
from bot.core.analysis.redaction.regions import KEY, ParsedLine, Region, may_hide, secret_regions
from bot.core.source.edits import Edit
from bot.core.source.text import Text

_SEPARATOR = re.compile(r"---\s*(#.*)?$")
_HOLDS_SECRET = re.compile(r"se[cr]{1,2}et|stringdata", re.IGNORECASE)
_TAKES_VALUES = re.compile(r"values|inputs|substitute", re.IGNORECASE)
_HARMLESS = re.compile(r"\s*$|[<=>|]{7}|\s*---\s*$|\s*[\[\]{},]+\s*$|\s*# *(preflux: ignore|yaml-language-server:)")
_LOST_COLON = re.compile(r"metadata|labels|annotations|data|stringData|literals|files|envs|options|target|patch")
_ONE_WORD = re.compile(r"([\w./~-]|\$\{[^{}]*\}|\{\{[^{}]*\}\}|<<[^<>]*>>)*")
_KEY_IN_LINE = re.compile(r"""(?<![\w./-])([\w./-]+)["']?:""")
_TARGET_KEYS = {"target", "group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector"}
_OPENS_BLOCK = re.compile(r"[|>][-+\d]*\s*(#.*)?$")
_ASSIGNMENT = re.compile(r"""\s*(?:- +)?(?:["']?([\w.-]+)=(?=[^="']))?""")
_INLINE_ENTRY = re.compile(r"""(?<![\w.-])([\w.-]+)(["']?: +|":)("[^"]*"|'[^']*'|[^\s,{}\[\]]+)(?=\s*[,}])""")
_CODE = re.compile(r"[\w.]+(,|[(\[].*)")
"""A variable or a call, in a script that a manifest holds."""
_FILE_NAME = re.compile(r"([\w.-]+=)?[\w./-]*[./][\w-]+|[\w-]*env")
_OPEN_KEYS = {
    "manifest": ("apiVersion", "kind", "Kind", "type", "immutable", "$patch"),
    "patch": ("apiVersion", "kind", "type", "immutable", "$patch", "op", "path", "from"),
    "generator": ("apiVersion", "kind", "type", "immutable", "name", "namespace", "behavior", "disableNameSuffixHash"),
}


class MaskedValue(NamedTuple):
    """What is masked in a line."""

    line: int
    key: str
    value: str


@lru_cache(maxsize=2048)
def masked_lines(text: Text, *, is_wholly_secret: bool = False) -> Sequence[str]:
    """Without their endings."""
    lines = [line.removesuffix("\n").removesuffix("\r") for line in text.lines]
    if is_wholly_secret or (_is_garbled(text) and _HOLDS_SECRET.search(text.chars.replace("\0", ""))):
        return list(map(_masked, lines))
    shown = _in_stream(lines)
    for at, masked in _in_comments(lines):
        shown[at] = masked if shown[at] == lines[at] else shown[at]
    return list(map(without_password, shown))


def around_edits(text: Text, edits: Sequence[Edit], margin: int = 0) -> tuple[int, Text, list[Edit]]:
    """The part of a file that decides how the edited lines, and `margin` lines around them, are masked.

    It gives the number of lines above the part, the part, and the edits within it. With it, each of many fixes in one
    file costs only as much as its own documents.
    """
    lines = text.lines
    if not lines or _is_garbled(text):
        return 0, text, list(edits)

    def separator_among(numbers: range) -> int | None:
        """A document with no `kind` may be the rest of a Secret above it, so the part includes one that has it."""
        past_kind = dropwhile(lambda at: not lines[at].startswith("kind:"), numbers)
        return next((at for at in past_kind if _SEPARATOR.match(lines[at].rstrip("\r\n"))), None)

    first, last = text.line_of(min(each.start for each in edits)), text.line_of(max(each.end for each in edits))
    above = separator_among(range(first - margin - 2, -1, -1)) or 0
    below = separator_among(range(last + margin, len(lines))) or len(lines)
    start, end = text.start_of(above + 1), text.start_of(below + 1)
    part = Text(text.chars[start:end], text.encoding, "" if above else text.mark)
    return above, part, [Edit(each.path, each.start - start, each.end - start, each.text) for each in edits]


@lru_cache(maxsize=16)
def _is_garbled(text: Text) -> bool:
    """If a carriage return alone ends its lines, or NULs separate its letters, its keys cannot be recognised."""
    return "\0" in text.chars or "\r" in text.chars.replace("\r\n", "").removesuffix("\r")


def _in_comments(lines: list[str]) -> Iterator[tuple[int, str]]:
    """A Secret that is commented out still has its values."""
    if not any("#" in line for line in lines):
        return
    for has_key, group in groupby(enumerate(lines), lambda each: bool(KEY.match(each[1]))):
        run = [] if has_key else [(at, line) for at, line in group if line.lstrip().startswith("#")]
        bare = [line.replace("#", " ", 1) for _, line in run]
        for (at, line), own, masked in zip(run, bare, _in_stream(bare) if run else (), strict=True):
            if masked != own:
                sign = line.index("#")
                yield at, f"{line[:sign]}#{masked[sign:].removeprefix(' ')}"


def masked_patch(text: str) -> str:
    """Of a patch whose target is a Secret."""
    lines = text.split("\n")
    return "\n".join(_in_secret(list(map(ParsedLine.of, lines)), lines, "patch"))


@lru_cache(maxsize=2048)
def hidden_entries(text: Text, *, is_wholly_secret: bool) -> tuple[MaskedValue, ...]:
    """Each masked text as a whole, and the values that it may consist of."""
    found: list[MaskedValue] = []
    shown = masked_lines(text, is_wholly_secret=is_wholly_secret)
    for number, (line, masked) in enumerate(zip(text.lines, shown, strict=True), 1):
        if MASK not in masked or masked == line.rstrip("\r\n"):
            continue
        start = masked.index(MASK)
        names = re.findall(r"[\w.-]+", line[:start])
        key, hidden = names[-1] if names else "", line[start:].strip()
        if not masked.endswith(MASK):
            found += (MaskedValue(number, *each) for each in _inline_entries(line) if is_credential(*each))
            continue
        found += (MaskedValue(number, *each) for each in _inline_entries(hidden))
        if inner := KEY.match(hidden) or re.match(r"""(["']?)([\w.-]+)=(?=[^=])""", hidden):
            found.append(MaskedValue(number, inner[2], _bare(hidden[inner.end() :])))
        if re.match(r"[{\[]", hidden):
            parts = re.split(r"""["']?(?<![\w.-])[\w.-]+["']?: +|[=,{}\[\]]""", hidden)
        else:
            parts = re.split(r"[\r\ufffd]|: | #|^[!&]\S* |\$\{|\}", hidden)
        found += (MaskedValue(number, key, part) for part in {*map(_bare, (hidden, *parts))} if part)
    return tuple(found)


def _bare(value: str) -> str:
    return value.removesuffix(",").strip("\"' *&!$")


def _inline_entries(text: str) -> Iterator[tuple[str, str]]:
    return ((key, value.strip("\"'")) for key, _, value in _INLINE_ENTRY.findall(text))


def _in_stream(lines: list[str]) -> list[str]:
    shown: list[str] = []
    starts = [0, *(number for number, line in enumerate(lines) if _SEPARATOR.match(line)), len(lines)]
    ends_in_secret = False
    for start, end in pairwise(starts):
        masked, ends_in_secret = _in_document(tuple(lines[start:end]), follows_secret=ends_in_secret)
        shown += masked
    return shown


@lru_cache(maxsize=4096)  # each fix leaves most documents of its file as they were
def _in_document(lines: tuple[str, ...], *, follows_secret: bool) -> tuple[Sequence[str], bool]:
    """With whether it ends inside a Secret, which a stray `---` may have cut in two."""
    if not follows_secret and not may_hide("\n".join(lines)):
        return lines, False
    rows, masked = list(map(ParsedLine.of, lines)), list(lines)
    has_kind = any(row.key == "kind" for row in rows)
    is_rest = follows_secret and not has_kind
    regions = [Region(range(len(rows)), "manifest")] if is_rest else list(secret_regions(rows, lines))
    if not has_kind or any(_TAKES_VALUES.search(row.key) for row in rows):
        masked = list(_without_credentials(rows, lines))
    for region in regions:
        part = slice(region.lines.start, region.lines.stop)
        masked[part] = _in_secret(rows[part], lines[part], region.holds)
    return masked, bool(regions) and regions[-1].lines.stop == len(rows)


def _in_secret(rows: Sequence[ParsedLine], lines: Sequence[str], holds: str) -> Iterator[str]:
    """A value may have slipped anywhere, so only what is known to be harmless shows."""
    above: list[ParsedLine] = []
    block_depth = None
    has_values = any(is_data_key(row.key) for row in rows)
    for row, line in zip(rows, lines, strict=True):
        if block_depth is not None and (row.indent > block_depth or not line.strip()):
            yield line[: row.indent] + MASK * bool(line.strip())  # in a block, what looks like a key is text too
            continue
        block_depth = row.column if _OPENS_BLOCK.search(line) and row.key != "patch" else None
        if not row.is_blank:
            while above and above[-1].column >= row.column:
                above.pop()
        parents = [each.key for each in above if each.key]
        is_open = _HARMLESS.match(line) or _SEPARATOR.match(line) or _is_open(row, parents, holds, has_values)
        yield line if is_open else _masked(line)
        above += [row] if row.key else []


def _is_open(row: ParsedLine, parents: Sequence[str], holds: str, has_values: bool) -> bool:
    parent = parents[-1] if parents else ""
    if not row.key and _LOST_COLON.fullmatch(row.rest):
        return True
    if any(is_data_key(each) or is_like(each, "literals") or each == "value" for each in parents):
        return False
    if holds == "patch" and "target" in (row.key, parent):
        return {row.key, *_KEY_IN_LINE.findall(row.rest)} <= _TARGET_KEYS
    if parent in ("labels", "annotations"):
        return is_open_label(row.key, row.word, has_values=has_values or holds == "generator")
    if holds == "generator" and (row.key or parent) in ("files", "envs", "env"):
        return all(_FILE_NAME.fullmatch(each.strip("\"' ")) for each in row.word.strip("[]").split(","))
    if row.key == "metadata" or (holds == "generator" and (row.key == "options" or "[" in row.rest[:1])):
        keys = set(_KEY_IN_LINE.findall(row.rest))
        return keys <= {*_OPEN_KEYS["generator"], "envs", "files"} and "=" not in row.rest and row.key != "literals"
    is_field = row.key in _OPEN_KEYS[holds] or (parent == "metadata" and row.key in ("name", "namespace"))
    return is_field and bool(_ONE_WORD.fullmatch(row.word))


def is_open_label(key: str, value: str, *, has_values: bool) -> bool:
    """Of a Secret. No key of its data has a slash; others may be such keys, left here when `data:` was lost."""
    if "/" in key:
        return "last-applied" not in key and not re.search(r"""(?i)data\W{1,3}\{""", value)
    return bool(key) and has_values and not is_credential(key, value)


def _without_credentials(rows: Sequence[ParsedLine], lines: Sequence[str]) -> Iterator[str]:
    """A chart or a template may put any of these in a Secret, also one that preflux cannot render."""
    block_depth = None
    for row, line in zip(rows, lines, strict=True):
        if block_depth is not None and (row.indent > block_depth or not line.strip()):
            yield line[: row.indent] + MASK * bool(line.strip())
            continue
        assigned = _ASSIGNMENT.match(line)
        assert assigned
        key, value = (row.key, row.word) if row.key else (assigned[1] or "", line[assigned.end() :])
        block_depth = None
        if is_credential(key, value) and not _CODE.fullmatch(row.rest if row.key else value):
            block_depth = row.column if _OPENS_BLOCK.match(value) else None
            yield _masked(line)
        else:
            yield _INLINE_ENTRY.sub(_without_credential, line) if "}" in line else line


def _without_credential(entry: re.Match[str]) -> str:
    return entry[1] + entry[2] + MASK if is_credential(entry[1], entry[3].strip("\"'")) else entry[0]


def _masked(line: str) -> str:
    key = KEY.match(line) or _ASSIGNMENT.match(line)
    assert key
    return line if not line[key.end() :].strip("|>+- {[") else line[: key.end()] + MASK
