"""Typos within one line that break YAML: a value that needs quotes, a lost closing quote, colon or space."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from bot.core.fixes.fix import Fix
from bot.core.message import Message, msg
from bot.core.source.document import Document, Problem, read_document, read_documents
from bot.core.source.edits import Edit, apply_edits
from bot.core.source.round_trip import quoted
from bot.core.source.text import Span, Text
from bot.core.source.tree import File

_MOST_TYPOS = 20
_LINES_BACK = 8
"""A quote that is left open is noticed only at the next one."""

_LEAD = r"\s*(?:- +)*"
_VALUE = rf"""{_LEAD}(?:[\w./"'-]+: +|(?<=- ))(?P<value>\S.*?)(?:\s+#.*)?\s*"""
_FLOW_ITEM = r""""(?:[^"\\]|\\.)*"|'[^']*'|[^\s,](?:[^,]*[^\s,])?"""
_BARE_KEY = rf"{_LEAD}(?P<key>\w[\w./-]*)(?:(?P<colon>:)(?=[^\s/])|\s*$| +(?=[^\s:]+\s*$))"
_PASTED_SPACES = r"[\s-]*(?:[\w./-]+:\s*)?(?<=\xa0)|[\s-]*\xa0\s*"
_SEPARATOR = r" *-{2,}\s*$|---(?=\w)"
_BLOCK_START = r"[:-] +[|>][-+]?\s*$"
# libyaml reads these, and Go does not.
_ONLY_GO_REFUSES = r"""^".*(?<!\\)(\\\\)*\\/"""


class Typo(Struct, frozen=True):
    label: Message
    fix: Fix
    is_evident: bool = True
    """The line is wrong whatever stands around it."""

    @property
    def span(self) -> Span:
        first, last = self.fix.edits[0], self.fix.edits[-1]
        return Span(first.path, first.start, last.end)


def typos_in(file: File, document: Document) -> list[Typo]:
    """Each stands at or just above the parser's problem, and its repair lets the parser read on to the next."""
    found: list[Typo] = []
    problem = document.problem
    while problem and len(found) < _MOST_TYPOS:
        for typo in _near(file, document, problem):
            if any(typo.span.start <= each.span.end and each.span.start <= typo.span.end for each in found):
                continue
            left = _problem_after([*found, typo], file, document)
            if left is None or (typo.is_evident and left.offset > max(problem.offset, typo.span.end)):
                found.append(typo)
                problem = left
                break
        else:
            break
    return found


def in_quotes(file: File, line: int) -> Edit | None:
    """The edit that makes the value on this line one string."""
    found, offset = re.fullmatch(_VALUE, file.text.content_of(line)), file.text.start_of(line)
    return (
        Edit(file.path, offset + found.start("value"), offset + found.end("value"), quoted(found["value"]))
        if found
        else None
    )


def _problem_after(typos: list[Typo], file: File, document: Document) -> Problem | None:
    """With positions in the text as it is now."""
    edits = [edit for typo in typos for edit in typo.fix.edits]
    growth = sum(len(edit.text) - (edit.end - edit.start) for edit in edits)
    chars = apply_edits(file.text.chars, edits)[document.start : document.end + growth]
    return next((each.problem for each in read_documents(chars, document.start - growth) if each.problem), None)


def _near(file: File, document: Document, problem: Problem) -> Iterator[Typo]:
    text = file.text
    stopped, began = text.line_of(problem.offset), text.line_of(problem.context_offset)
    first = max(text.line_of(document.start), stopped - _LINES_BACK)
    for line in dict.fromkeys([stopped, began, *range(stopped - 1, first - 1, -1), stopped + 1]):
        if text.start_of(line) < document.end and not _is_inside_block(text, line):
            yield from _in_value(file, line)
            yield from _in_structure(file, line) if line in (stopped, began, stopped - 1) else ()


def _in_value(file: File, line: int) -> Iterator[Typo]:
    if not (found := re.fullmatch(_VALUE, file.text.content_of(line))):
        return
    value, start = found["value"], file.text.start_of(line) + found.start("value")

    def typo(label: Message, title: Message, *changes: tuple[int, int, str], is_evident: bool = True) -> Typo:
        edits = tuple(Edit(file.path, start + first, start + last, new) for first, last, new in changes)
        return Typo(label, Fix(title, edits), is_evident)

    special = msg("YAML gives a character of this value a meaning of its own")
    if value[0] == "[" and value[-1] == "]":
        items = re.compile(_FLOW_ITEM).finditer(value, 1, len(value) - 1)
        if changes := [(*each.span(), _requoted(each[0])) for each in items if _is_refused(each[0], in_list=True)]:
            yield typo(special, msg("put it in quotes" if len(changes) == 1 else "put them in quotes"), *changes)
    elif not _is_refused(value):
        return
    elif value[0] in "\"'" and value.count(value[0]) == 1:
        # It may be the first line of a long string.
        yield typo(
            msg("the quote is not closed"), msg("close the quote"), (0, len(value), value + value[0]), is_evident=False
        )
    elif value[0] == "[" and "]" not in value:
        yield typo(msg("the list is not closed"), msg("close it"), (0, len(value), value + "]"), is_evident=False)
    elif value[0] == value[-1] == '"' and "\\" in value:
        label = msg("in double quotes, a backslash starts an escape")
        yield typo(label, msg("use single quotes"), (0, len(value), _requoted(value)))
    elif value[0] not in "\"'" and not re.fullmatch(r"\*[\w-]+|[\[{].*[,\[{]|[\[{]", value):
        yield typo(
            special, msg("put the value in quotes"), (0, len(value), quoted(value)), is_evident=value[0] not in "[{"
        )


def _is_refused(value: str, *, in_list: bool = False) -> bool:
    if in_list and value[0] not in "\"'":
        return (
            value[0] not in "[{"
            and value[-1] != "]"
            and ("?" in value or read_document(f"[{value}]").problem is not None)
        )
    return read_document(f"key: {value}").problem is not None or re.match(_ONLY_GO_REFUSES, value) is not None


def _requoted(value: str) -> str:
    if value[0] not in "\"'":
        return quoted(value)
    return value + value[0] if value.count(value[0]) == 1 else quoted(value[1:-1].replace('\\"', '"'))


def _in_structure(file: File, line: int) -> Iterator[Typo]:
    text = file.text
    content, offset = text.content_of(line), text.start_of(line)

    def typo(label: Message, title: Message, start: int, end: int, new: str) -> Typo:
        return Typo(label, Fix(title, (Edit(file.path, offset + start, offset + end, new),)), is_evident=False)

    if content.startswith("\ufeff"):
        yield typo(msg("it cannot be seen"), msg("remove the mark"), 0, 1, "")
    if found := re.match(_PASTED_SPACES, content):
        yield typo(
            msg("it only looks like one"), msg("use a plain space"), *found.span(), found[0].replace("\xa0", " ")
        )
    if found := re.match(_SEPARATOR, content):
        new = "---" + text.ending_near(line) * bool(content[found.end() :])
        yield typo(msg("a separator is {} alone on its line", "---"), msg("correct the separator"), *found.span(), new)
    if found := re.match(r" *(-)[A-Za-z]", content):
        yield typo(msg("a dash needs a space after it"), msg("add the space"), *found.span(1), "- ")
    if found := re.match(_BARE_KEY, content):
        key, start = found["key"], found.start("key")
        if found["colon"]:
            yield typo(msg("a colon needs a space after it"), msg("add the space"), start, found.end(), f"{key}: ")
        elif not _is_inside_block(text, line - 1) and not re.search(_BLOCK_START, text.content_of(max(1, line - 1))):
            # Below a block it is more likely a line of text that slipped out.
            yield typo(msg("this key has no colon"), msg("add the colon"), *found.span("key"), f"{key}:")


def _is_inside_block(text: Text, line: int) -> bool:
    """Whether a `|` or `>` above makes this line mere text."""
    depth = len(text.content_of(max(1, line))) - len(text.content_of(max(1, line)).lstrip())
    for above in map(text.content_of, range(line - 1, 0, -1)):
        if above.strip() and (indent := len(above) - len(above.lstrip(" -"))) < depth:
            if re.search(_BLOCK_START, above):
                return True
            depth = indent
        if depth == 0:
            break
    return False
