"""The only ways in which a stranger's text enters Markdown: a code span or a fenced block."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate, groupby, takewhile

from bot.core.message import Message, Quoted
from bot.report.visible import visible
from bot.report.wording import count

_SPAN_CHARACTERS = 1000
_BLOCK_BYTES = 12_000


def span(text: str) -> str:
    """Inline code, in which no mention, link or tag is live."""
    shown = shortened(visible(text), _SPAN_CHARACTERS) or " "
    ticks = _ticks_around(shown, least=1)
    padding = " " if shown.strip(" ") and {shown[0], shown[-1]} & {"`", " "} else ""
    return f"{ticks}{padding}{shown}{padding}{ticks}"


def inline(sentence: Message) -> str:
    # Spans that touch would run their backticks together, so neighbours share one.
    runs = groupby(sentence.parts, key=lambda part: isinstance(part, Quoted))
    texts = ((quoted, Message(tuple(parts)).render(str)) for quoted, parts in runs)
    return "".join(span(text) if quoted else text for quoted, text in texts)


def block(text: str, language: str) -> str:
    """A fenced block. Lines past its room are counted."""
    written = (line.removesuffix("\r") for line in text.removesuffix("\n").split("\n"))
    lines = [shortened(_visible_line(line), _SPAN_CHARACTERS) for line in written]
    kept = fitting(lines, _BLOCK_BYTES)
    rest = f"\n\n{count(len(lines) - len(kept), 'more line')} did not fit." if len(kept) < len(lines) else ""
    return _fenced(kept, language) + rest


def suggestion(lines: Sequence[str]) -> str | None:
    """A block that GitHub can commit; None if the lines cannot be shown exactly and whole."""
    if any(_visible_line(line) != line for line in lines) or len(fitting(lines, _BLOCK_BYTES)) < len(lines):
        return None
    return _fenced(lines, "suggestion")


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({count(len(text) - most, 'more character')})"


def fitting(entries: Sequence[str], room: int) -> Sequence[str]:
    """The first entries that fit whole in `room` bytes. A cut inside one could undo its quoting."""
    sizes = accumulate(len(entry.encode()) + len("\n\n") for entry in entries)
    return entries[: sum(1 for _ in takewhile(lambda size: size <= room, sizes))]


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part)


def folded(label: str, body: str) -> str:
    """Markdown is off in the label, so it must be our own words."""
    return f"<details><summary>{label}</summary>\n\n{body}\n\n</details>"


def _visible_line(line: str) -> str:
    return "\t".join(map(visible, line.split("\t")))


def _fenced(lines: Sequence[str], language: str) -> str:
    fence = _ticks_around("\n".join(lines), least=3)
    return "\n".join([fence + language, *lines, fence])


def _ticks_around(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
