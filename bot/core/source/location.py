"""A node together with the way that leads to it."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from bot.core.source.document import Document, read_documents
from bot.core.source.nodes import Mapping, Node, Scalar, Sequence, unalias
from bot.core.source.text import Span
from bot.core.source.tree import File
from bot.core.source.values import Field

EMBEDDED = "\0embedded"
"""A step in a field that enters the YAML which a string holds. The next step counts its documents."""


class Location(Struct, frozen=True, eq=False):
    file: File
    node: Node
    key: Scalar | None = None
    """The key under which `node` stands, if its parent is a mapping."""
    parent: Location | None = None

    @property
    def span(self) -> Span:
        """A scalar itself; for anything longer, its key or its first line."""
        if self.file.derived:
            return Span(self.file.path)
        text = self.file.text
        start, end = self.node.start, self.node.end
        if self.key and (start == end or not isinstance(self.node, Scalar) or self.node.style in ("|", ">")):
            return self.key_span
        return Span(self.file.path, start, max(start, min(end, text.end_of(text.line_of(start)))))

    @property
    def key_span(self) -> Span:
        return Span(self.file.path, self.key.start, self.key.end) if self.key and not self.file.derived else self.span

    @property
    def line(self) -> int:
        return self.file.text.line_of(self.span.start)

    @property
    def scalar(self) -> Scalar | None:
        node = unalias(self.node)
        return node if isinstance(node, Scalar) else None

    def child(self, step: str | int, *, any_case: bool = False) -> Location | None:
        node = unalias(self.node)
        if isinstance(node, Sequence) and isinstance(step, int) and step < len(node.items):
            return Location(self.file, node.items[step], None, self)
        if isinstance(node, Mapping) and isinstance(step, str):
            entries = node.index
            if any_case and step not in entries:
                step = next((name for name in entries if name.casefold() == step.casefold()), step)
            if step in entries:
                key, value = entries[step]
                return Location(self.file, value, key, self)
        return None

    def find(self, *field: str | int, any_case: bool = False) -> Location | None:
        if not field:
            return self
        if field[0] == EMBEDDED:
            roots = list(roots_of(self.file, self.embedded()))
            found = roots[field[1]] if isinstance(field[1], int) and field[1] < len(roots) else None
            return found and found.find(*field[2:])
        found = self.child(field[0], any_case=any_case)
        return found and found.find(*field[1:], any_case=any_case)

    def nearest(self, field: Field, *, any_case: bool = False) -> Location:
        """The location of `field`, or of as much of it as is written here."""
        for length in range(len(field), 0, -1):
            if field[length - 1] != EMBEDDED and (found := self.find(*field[:length], any_case=any_case)):
                return found
        return self

    def embedded(self) -> tuple[Document, ...]:
        """The YAML inside this string, with positions in the file. Empty if escapes or folding would shift them."""
        scalar, text = self.scalar, self.file.text
        if scalar is None:
            return ()
        if scalar.style == "|":
            start = text.start_of(text.line_of(scalar.start) + 1)
            body = text.chars[start : scalar.end]
            margin = len(body.lstrip("\r\n")) - len(body.lstrip())
            return read_documents(body, start, margin)
        start = text.chars.find(scalar.text, scalar.start, scalar.end)
        return read_documents(scalar.text, start) if start >= 0 else ()


def roots_of(file: File, documents: tuple[Document, ...] | None = None) -> Iterator[Location]:
    """The top of each readable, non-empty document."""
    for document in file.blob.documents if documents is None else documents:
        if document.root is not None:
            yield Location(file, document.root)
