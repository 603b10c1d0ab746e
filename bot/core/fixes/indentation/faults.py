"""What is wrong with a document that parses, by line."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from bot.core.fixes.indentation.probe import Misfits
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
        data = to_data(root)
        misfit, missing = {}, set()
        for field in misfits(data):
            offset, node = _place(root, field)
            if node:
                misfit[text.line_of(offset)] = range(text.line_of(node.start), text.line_of(node.end - 1) + 1)
            else:
                missing.add((text.line_of(offset), field[-1]))
        repeated = frozenset(text.line_of(pair.key.start) for repeat in repeated_keys(root) for pair in repeat)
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
