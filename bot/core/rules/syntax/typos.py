"""Slips within one line that break YAML: a value that needs quotes, a lost closing quote, colon or space."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bot.core.prose import Prose, say
from bot.core.rules.rule import Fix
from bot.core.source.document import Document, read_document
from bot.core.source.edits import Edit
from bot.core.source.round_trip import quoted
from bot.core.source.text import Span
from bot.core.source.tree import File

_LEAD = r"\s*(?:- +)*"
_VALUE = re.compile(rf"""{_LEAD}(?:[\w./"'-]+: +|(?<=- ))(?P<value>\S.*?)(?:\s+#.*)?\s*""")
_BARE_KEY = re.compile(rf"{_LEAD}(?P<key>[\w./-]+)(?:(?P<colon>:)(?=[^\s/])|\s*$| +(?=[^\s:]+\s*$))")
_PASTED_SPACES = re.compile(r"[\s-]*(?:[\w./-]+:\s*)?(?<=\xa0)|[\s-]*\xa0\s*")
_LINES_BACK = 8
"""A quote that is left open is noticed only at the next one."""


@dataclass(frozen=True)
class Typo:
    span: Span
    label: Prose
    fix: Fix


def typo_in(file: File, document: Document) -> Typo | None:
    """The first such slip, at or just above the problem, whose repair lets the parser read on."""
    problem, text = document.problem, file.text
    assert problem
    stopped, began = text.line_of(problem.offset), text.line_of(problem.context_offset)
    first = max(text.line_of(document.start), stopped - _LINES_BACK)
    chars = text.chars[document.start : document.end]
    for line in dict.fromkeys([stopped, began, *range(stopped - 1, first - 1, -1)]):
        for edit, label, title in _repairs(file, line, is_suspect=line in (stopped, began, stopped - 1)):
            start, end = edit.start - document.start, edit.end - document.start
            left = read_document(chars[:start] + edit.text + chars[end:], document.start).problem
            is_another = (
                left is not None and left.message == problem.message and text.line_of(left.context_offset) > stopped + 1
            )
            if left is None or is_another:
                return Typo(Span(file.path, edit.start, edit.end), label, Fix(title, (edit,)))
    return None


def _repairs(file: File, line: int, *, is_suspect: bool) -> Iterator[tuple[Edit, Prose, Prose]]:
    content, offset = file.text.content_of(line), file.text.start_of(line)

    def edit(start: int, end: int, new: str) -> Edit:
        return Edit(file.path, offset + start, offset + end, new)

    if found := _PASTED_SPACES.match(content):
        yield (
            edit(*found.span(), found[0].replace("\xa0", " ")),
            say("it only looks like one"),
            say("use a plain space"),
        )
    if found := _VALUE.fullmatch(content):
        value = found["value"]
        alone = read_document(f"key: {value}").problem
        if alone and value[0] in "\"'" and value.count(value[0]) == 1:
            yield edit(*found.span("value"), value + value[0]), say("the quote is not closed"), say("close the quote")
        elif alone and "escape" in alone.message and value[0] == value[-1] == '"':
            label = say("in double quotes, a backslash starts an escape")
            yield edit(*found.span("value"), quoted(value[1:-1].replace('\\"', '"'))), label, say("use single quotes")
        elif alone and is_suspect and value[0] not in "\"'[{|>" and not re.fullmatch(r"\*[\w-]+", value):
            label = say("YAML gives a character of this value a meaning of its own")
            yield edit(*found.span("value"), quoted(value)), label, say("put the value in quotes")
    # A line of text that slipped out of a block looks much like a key with no colon.
    in_block = re.search(r": +[|>][-+]?\s*$", "".join(file.text.lines[max(0, line - 30) : line]), re.MULTILINE)
    if is_suspect and (found := _BARE_KEY.match(content)) and not in_block:
        key = found["key"]
        if found["colon"]:
            yield (
                edit(found.start("key"), found.end(), f"{key}: "),
                say("a colon needs a space after it"),
                say("add the space"),
            )
        else:
            yield edit(*found.span("key"), f"{key}:"), say("this key has no colon"), say("add the colon")
