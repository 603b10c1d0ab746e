"""Finds the lines of a document that belong to a Secret. It goes by their looks, since the document may be broken."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from bot.core.analysis.redaction.heuristics import is_data_key, is_like, is_secret_type, names_credential
from bot.core.flux.build.layout import is_secret_kind

KEY = re.compile(r"""(\s*(?:- +)*)["']?([\w./$-]+)["']? *:(?:\s+|$)""")
PATH_INTO_DATA = re.compile(r"""\bpath["']?: *["']?/data\b""")

_LEAD = re.compile(r"(\s*)(?:- +|-$)*")
_KIND = re.compile(r"""[kK](?i:(?:(?<![a-z].)|(?<=\\n.))ind)\\?["']?\s*[:=]\s*\\?["']?([\w/]+)""")
"""It starts with a plain letter, to which the search can skip."""
_INLINE_KEY = re.compile(r"""(?:[{,]\s*|\\n *)\\?["']?(\w+)\\?["']?\s*:""")
_KEY_BACKWARDS = re.compile(r"""[:=] *["']?\\?([\w.-]+)""")
"""In reversed text the search can skip from one colon to the next, which is several times as fast."""
_INLINE_REFERENCE = re.compile(r"\{[^{}]*\}")
_PATH_INTO_SECRET = re.compile(r"""path["']?:\s*["']?/stringData\b""", re.IGNORECASE)
_OTHER_SIGNS = re.compile(r"""/(?i:stringData)|type["']? *: *["']?((?i:opaque)|[a-z.]*kubernetes\.io/)""")
_OWN_KEYS = ("metadata", "labels", "annotations", "literals", "files", "envs", "options")
# Fields of what holds Secrets: a kustomization, a Flux Kustomization, a HelmRelease, a ResourceSet and a List.
_OUTER_KEY = re.compile(
    r"apiVersion|kind|name(space|Prefix|Suffix)|resources(Template)?|components|images|patch(es)?|target(Namespace)?"
    r"|configMapGenerator|generatorOptions|interval|retryInterval|timeout|path|prune|wait|force|suspend|sourceRef"
    r"|chartRef|dependsOn|decryption|postBuild|inputs(From)?|serviceAccountName|releaseName|valuesFrom"
)


class ParsedLine(NamedTuple):
    indent: int
    column: int
    """Past any `- `."""
    key: str
    rest: str
    """After the key."""

    @classmethod
    def of(cls, line: str) -> ParsedLine:
        lead, key = _LEAD.match(line), KEY.match(line)
        assert lead
        return cls(lead.end(1), lead.end(), key[2] if key else "", line[(key or lead).end() :].strip())

    @property
    def is_blank(self) -> bool:
        return not self.key and (not self.rest or self.rest.startswith(("#", "<<<<<<<", "=======", ">>>>>>>")))

    @property
    def word(self) -> str:
        return self.rest.partition(" #")[0].strip("\"', ")


class Region(NamedTuple):
    lines: range
    holds: Literal["manifest", "patch", "generator"]


def may_hide(document: str) -> bool:
    """Whether it may have a region or a credential. This spares reading most documents line by line."""
    keys = {key[::-1] for key in _KEY_BACKWARDS.findall(document[::-1])}
    return (
        any(names_credential(key) or is_data_key(key) or key == "literals" or _is_generator(key) for key in keys)
        or bool(_OTHER_SIGNS.search(document) or ("target" in keys and PATH_INTO_DATA.search(document)))
        or _names_secret(document)
    )


def secret_regions(rows: Sequence[ParsedLine], lines: Sequence[str]) -> Iterator[Region]:
    """A line that has slipped out of a Secret still counts as its own."""
    margin = min((row.column for row in rows if row.key), default=0)
    makes_config_maps = any("configmapgen" in line.lower() for line in lines)
    may_patch_data = any(map(PATH_INTO_DATA.search, lines))
    done, passed = 0, (0, 0)
    for at, row in enumerate(rows):
        if at < done or row.is_blank or (at < passed[0] and row.column == passed[1]):
            continue
        region = None
        if _is_generator(row.key) or (row.key == "literals" and not makes_config_maps):
            region = Region(range(at, _end(rows, at, row.column + 1, is_list=True)), "generator")
        elif row.key == "target" and may_patch_data and not _has_kind(rows, lines, at):
            around = _around(rows, at)
            region = Region(around, "patch") if any(PATH_INTO_DATA.search(lines[each]) for each in around) else None
        elif is_like(row.key, "stringData") and row.column > margin + 1 and not _has_manifest_keys(_siblings(rows, at)):
            region = Region(range(at, _end(rows, at, row.column + 1)), "manifest")
        elif _is_sign(row, lines[at], is_top=row.column <= margin + 1):
            around = _around(rows, at)
            region, passed = _region_of(rows, lines[at], at, around, margin), (around.stop, row.column)
            passed = passed if row.key == "kind" and not region else (0, 0)
        if region:
            done = region.lines.stop
            yield region


def _has_kind(rows: Sequence[ParsedLine], lines: Sequence[str], at: int) -> bool:
    """Of a patch's target. With none, it may be a Secret."""
    inside = takewhile(lambda each: rows[each].indent > rows[at].column, range(at + 1, len(rows)))
    return any(_KIND.search(lines[each]) for each in (at, *inside))


def _is_generator(key: str) -> bool:
    return is_like(key, "secretGenerator")


def _is_sign(row: ParsedLine, line: str, *, is_top: bool) -> bool:
    return (
        is_data_key(row.key)
        or (is_top and row.key == "type" and is_secret_type(row.word))
        or _names_secret(line)
        or any(is_like(key, "stringData") or is_like(key, "secretGenerator") for key in _INLINE_KEY.findall(line))
        or bool(_PATH_INTO_SECRET.search(line))
    )


def _names_secret(line: str) -> bool:
    return any(is_secret_kind(kind) or kind == "SecretGenerator" for kind in _KIND.findall(line))


def _region_of(rows: Sequence[ParsedLine], line: str, at: int, around: range, margin: int) -> Region | None:
    """None for a mere reference to a Secret, and for the data of something else."""
    row, whole = rows[at], Region(around, "manifest")
    if _PATH_INTO_SECRET.search(line):
        return Region(around, "patch")
    if not _names_secret(line):
        is_data = is_like(row.key, "data") and not any(is_like(key, "stringData") for key in _INLINE_KEY.findall(line))
        return whole if not is_data or _is_data_of_no_other(rows, at, around, margin) else None
    parent = max(around.start - 1, 0)
    if row.key == "target" or (row.key == "kind" and rows[parent].key == "target"):
        return Region(_around(rows, at if row.key == "target" else parent), "patch")
    if row.key.lower() != "kind":
        if re.search(r"""\btarget["']?\s*:""", line):
            return Region(around, "patch")
        rest = _INLINE_REFERENCE.sub(lambda found: found[0] if _has_inline_data(found[0]) else "", line)
        is_prose = row.key == "description" or not (row.column <= margin + 1 or re.search(r"[{,]|\\n", line))
        return whole if _names_secret(rest) and (not is_prose or not row.key) else None
    if row.word == "SecretGenerator":
        return Region(around, "generator")
    siblings = _siblings(rows, at)
    if "name" in siblings and not _has_manifest_keys(siblings):
        return None
    return whole if row.column <= margin + 1 or _has_manifest_keys({rows[each].key for each in around}) else None


def _has_inline_data(text: str) -> bool:
    return any(map(is_data_key, _INLINE_KEY.findall(text)))


def _has_manifest_keys(keys: set[str]) -> bool:
    return "metadata" in keys or any(is_like(key, "data") for key in keys) or {"kind", "stringData"} <= keys


def _is_data_of_no_other(rows: Sequence[ParsedLine], at: int, around: range, margin: int) -> bool:
    """Of the built-in kinds, only Secret and ConfigMap have `data`."""
    siblings, inside = _siblings(rows, at), [rows[each] for each in around]
    is_manifest = "apiVersion" in siblings or (rows[at].column <= margin + 1 and siblings & {"metadata", "kind"})
    is_other = any(
        (row.key.lower() == "kind" and is_like(row.word, "ConfigMap")) or (row.key == "apiVersion" and "." in row.word)
        for row in inside
        if row.column <= rows[at].column or row.key not in siblings
    )
    is_config_map = any(not row.key and re.match(r"kind\W*ConfigMap", row.rest) for row in inside)
    # A policy that generates objects has their `name` and `data` side by side.
    is_policy = "name" in siblings and "metadata" not in siblings and rows[at].column > margin
    return bool(is_manifest) and not (is_other or is_config_map or is_policy or "spec" in siblings)


def _siblings(rows: Sequence[ParsedLine], at: int) -> set[str]:
    """The keys of the mapping that has this one."""
    column, keys = rows[at].column, {rows[at].key}
    for each in range(at - 1, -1, -1) if rows[at].indent == column else ():
        row = rows[each]
        if not row.is_blank and row.column < column:
            break
        if row.column == column:
            keys.add(row.key)
            if row.indent < column:
                break
    below = takewhile(lambda row: row.is_blank or row.indent >= column, map(rows.__getitem__, range(at + 1, len(rows))))
    return keys | {row.key for row in below if row.column == column}


def _around(rows: Sequence[ParsedLine], at: int) -> range:
    """The mapping that has this line, and whatever may have slipped out of it."""
    column, start = rows[at].column, at
    while start and not rows[start].indent < min(column, rows[start].column):
        above = rows[start - 1]
        if _is_separator(above, column) or (above.column < column and _opens_other(above, is_above=True)):
            break
        start -= 1
    first = next(rows[each] for each in range(start, at + 1) if each == at or rows[each].key)
    return range(start, _end(rows, at, min(column, first.column)))


def _end(rows: Sequence[ParsedLine], at: int, column: int, *, is_list: bool = False) -> int:
    for each in range(at + 1, len(rows)):
        row = rows[each]
        if _is_separator(row, column):
            return each
        if not row.is_blank and row.indent < column:
            is_item = row.indent < row.column
            if (is_item and not is_list and row.key) or (not is_item and _opens_other(row, is_above=False)):
                return each
    return len(rows)


def _is_separator(row: ParsedLine, column: int) -> bool:
    return not row.key and row.rest == "---" and row.indent <= column


def _opens_other(row: ParsedLine, *, is_above: bool) -> bool:
    if not row.key or row.key in _OWN_KEYS or is_data_key(row.key) or row.key in ("apiVersion", "kind"):
        return False
    opens = not row.word or (is_above and row.word[0] in "|>")
    return opens or bool(_OUTER_KEY.fullmatch(row.key))
