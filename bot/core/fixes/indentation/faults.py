"""What is wrong with a document that parses, by line."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from bot.core.fixes.indentation.probe import Misfits
from bot.core.rules.shared.edits import edited_document
from bot.core.source.document import Document
from bot.core.source.edits import Edit
from bot.core.source.keys import repeated_keys
from bot.core.source.nodes import Mapping, Node, Sequence, to_data
from bot.core.source.text import Text
from bot.core.source.values import Field


class Faults(Struct, frozen=True):
    data: Any
    repeated: frozenset[int]
    """The lines of every copy of a repeated key."""
    misfit: dict[int, range]
    """For the line of each misfit, the lines of its value, which the schema could not judge."""
    missing: frozenset[tuple[int, str | int]]
    """The line of a mapping's own key or dash, and the required key that it lacks."""

    @classmethod
    def of(cls, root: Node, text: Text, misfits: Misfits) -> Faults:
        return cls._found(root, text.line_of, misfits)

    @classmethod
    def after(cls, edits: Iterable[Edit], text: Text, document: Document, misfits: Misfits) -> Faults | None:
        """None if the edited document does not parse."""
        root, line_of = edited_document(text, document, edits)
        return cls._found(root, line_of, misfits) if root else None

    @classmethod
    def _found(cls, root: Node, line_of: Callable[[int], int], misfits: Misfits) -> Faults:
        data = to_data(root)
        misfit, missing = {}, set()
        for field in misfits(data):
            offset, node = _place(root, field)
            if node:
                misfit[line_of(offset)] = range(line_of(node.start), line_of(node.end - 1) + 1)
            else:
                missing.add((line_of(offset), field[-1]))
        repeated = frozenset(line_of(pair.key.start) for repeat in repeated_keys(root) for pair in repeat)
        return cls(data, repeated, misfit, frozenset(missing))

    @property
    def lines(self) -> frozenset[int]:
        return self.repeated.union(self.misfit)


def _place(node: Node, field: Field) -> tuple[int, Node | None]:
    """The field's offset and value or, if it is absent, the offset of its nearest ancestor."""
    offset = node.start
    for step in field:
        if isinstance(node, Mapping) and (entry := node.entries().get(str(step))):
            offset, node = entry[0].start, entry[1]
        elif isinstance(node, Sequence) and isinstance(step, int) and step < len(node.items):
            node = node.items[step]
            offset = node.start
        else:
            return offset, None
    return offset, node
