"""A file's characters and lines, counted as Git and GitHub count them."""

from __future__ import annotations

import re
from bisect import bisect_right
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from functools import cached_property
from itertools import accumulate

import webencodings  # type: ignore[import-untyped]
from msgspec import Struct


class Span(Struct, frozen=True, order=True):
    """Characters `start` up to, not including, `end` of the file at `path` in the repository."""

    path: str
    start: int = 0
    end: int = 0


class Text(Struct, frozen=True, dict=True):
    chars: str
    encoding: str = "utf-8"
    mark: str = ""
    """The byte order mark, if one stood before `chars`."""

    @classmethod
    def decode(cls, data: bytes) -> Text:
        """As kustomize and helm read it: UTF-16 if a byte order mark says so, and else UTF-8."""
        if not data.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
            return cls(data.decode(errors="replace"))
        chars, encoding = webencodings.decode(data, "utf-8")
        return cls(chars, encoding.name, "\ufeff")

    def encode(self, chars: str) -> bytes:
        """Other text, saved as this was."""
        return (self.mark + chars).encode(self.encoding)

    @cached_property
    def lines(self) -> tuple[str, ...]:
        """Each with its ending. Only LF ends a line."""
        return tuple(re.findall(r"[^\n]*\n|[^\n]+", self.chars))

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines[:-1]))]

    def line_of(self, offset: int) -> int:
        """The line, from 1, that holds `offset`."""
        return bisect_right(self._starts, offset)

    def lines_of(self, span: Span) -> tuple[int, int]:
        """The first and the last line that the span covers. An empty span covers the line that it stands on."""
        return self.line_of(span.start), self.line_of(max(span.start, span.end - 1))

    def start_of(self, line: int) -> int:
        """The offset at which `line` starts; past the last line, the end of the text."""
        return self._starts[line - 1] if line <= len(self._starts) else len(self.chars)

    def end_of(self, line: int) -> int:
        """The offset of the line's ending."""
        return self.start_of(line) + len(self.content_of(line))

    def content_of(self, line: int) -> str:
        return self.chars[self.start_of(line) : self.start_of(line + 1)].removesuffix("\n").removesuffix("\r")

    def column_of(self, offset: int) -> int:
        """From 0."""
        return offset - self.start_of(self.line_of(offset))

    def ending_near(self, line: int) -> str:
        """The ending of this line or, for a last line that has none, of the line before."""
        newline = self.chars.rfind("\n", 0, self.start_of(line + 1))
        return "\r\n" if newline > 0 and self.chars[newline - 1] == "\r" else "\n"
