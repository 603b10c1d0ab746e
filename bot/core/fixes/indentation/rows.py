"""What each line says, whatever its indentation. A parser cannot tell us: the document may not parse."""

from __future__ import annotations

import re
from enum import Enum, auto

from msgspec import Struct

from bot.core.source.text import Text

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'"""
_PROPERTIES = r"(?:[&!]\S*(?:[ \t]+|$))*"
_PLAIN_KEY = r"""[^\s"'\[\]{}#|>%@`,-](?:[^:\s]|:(?=\S)|[ \t]++(?!#))*+|-[-\d][^\s:]*"""
_LINE = re.compile(
    rf"(?P<indent>[ \t]*)(?P<dashes>(?:-(?:[ \t]+|$))*)"
    rf"(?:{_PROPERTIES}(?P<key>{_QUOTED}|{_PLAIN_KEY})[ \t]*:(?:[ \t]+|$))?{_PROPERTIES}(?P<value>.*)"
)
_COMMENT = re.compile(r"(^|[ \t])#.*")
_BLOCK_HEADER = re.compile(r"[|>][-+1-9]{0,2}")
_NOT_PLAIN = re.compile(r"^[\]}|>%@`,]|:([ \t]|$)")
_FLOW_TOKEN = re.compile(rf"""{_QUOTED}|#.*|\s+|[\[\]{{}},:]|[^"'\s\[\]{{}},:][^\n\[\]{{}},:#]*+""")
_QUOTED_LINES = re.compile(_QUOTED, re.DOTALL)
_LONGEST_FLOW = 200_000
_WRAPPED_WIDTH = 60


class Value(Enum):
    NONE = auto()
    """The value, if any, is on the lines below."""
    PLAIN = auto()
    BLOCK = auto()
    ENCLOSED = auto()
    """Begins with a quote or a bracket."""
    INVALID = auto()
    COMMENT = auto()


class Row(Struct, frozen=True, eq=False):
    line: int
    indent: str
    column: int
    """The spaces before the first tab or other character."""
    content: str
    dashes: tuple[int, ...]
    """Where each list dash is in `content`."""
    lead: int
    """Where the key or value begins in `content`."""
    key: str | None
    kind: Value
    value: str
    after_blank: bool

    @property
    def tabbed(self) -> bool:
        return len(self.indent) > self.column

    @property
    def is_entry(self) -> bool:
        return self.key is not None or bool(self.dashes)

    @property
    def gap(self) -> str:
        """The white space between the last dash and what follows it."""
        return self.content[self.dashes[-1] + 1 : self.lead] if self.dashes and self.lead < len(self.content) else ""

    @property
    def is_wrapped_prose(self) -> bool:
        """Long enough that a writer would go on below."""
        return self.column + len(self.content) >= _WRAPPED_WIDTH and self.value.count(" ") >= 2


def read_rows(text: Text, lines: range) -> list[Row]:
    """A row for each line but the blank ones. A blank line with a tab in it counts as a comment."""
    rows, after_blank = [], False
    for line in lines:
        written = text.lines[line - 1].rstrip("\r\n")
        if not written.strip(" ") or written.startswith(("---", "...", "%YAML")):
            after_blank = True
        else:
            rows.append(_row(line, written, after_blank))
            after_blank = False
    return rows


def _row(line: int, written: str, after_blank: bool) -> Row:
    parts = _LINE.match(written)
    assert parts  # every part is optional
    indent, key = parts["indent"], parts["key"]
    content = written[len(indent) :]
    value = parts["value"]
    if not content or content[0] == "#":
        kind = Value.COMMENT
    elif value.startswith(('"', "'", "[", "{")):
        kind = Value.ENCLOSED
    elif not (value := _COMMENT.sub("", value).rstrip()):
        kind = Value.NONE
    elif _BLOCK_HEADER.fullmatch(value):
        kind = Value.BLOCK
    else:
        kind = Value.INVALID if _NOT_PLAIN.search(value) else Value.PLAIN
    dashes = tuple(at for at, char in enumerate(parts["dashes"]) if char == "-")
    column = len(indent) - len(indent.lstrip(" "))
    name = key and key.strip().strip("\"'")
    return Row(line, indent, column, content, dashes, len(parts["dashes"]), name, kind, value, after_blank)


def closing_line(text: Text, row: Row) -> int | None:
    """The line on which the row's quote or bracket closes. None if it does not, or if more than a comment follows."""
    at, depth = text.end_of(row.line) - len(row.value), 0
    limit = at + _LONGEST_FLOW
    while token := _QUOTED_LINES.match(text.chars, at, limit) or _FLOW_TOKEN.match(text.chars, at, limit):
        at = token.end()
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not depth:
            line = text.line_of(at - 1)
            return None if _COMMENT.sub("", text.chars[at : text.end_of(line)]).strip() else line
    return None
