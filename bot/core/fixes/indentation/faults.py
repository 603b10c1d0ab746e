"""What a schema finds wrong with a whole document, by line, or with one field at a time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any, TypeAlias

from msgspec import Struct

from bot.core.fixes.indentation.outline import Outline, Row, Value
from bot.core.fixes.shared_edits import edited_document
from bot.core.source.document import Document, read_document
from bot.core.source.edits import Edit
from bot.core.source.keys import repeated_keys
from bot.core.source.nodes import Mapping, Node, Sequence, to_data
from bot.core.source.text import Text
from bot.core.source.values import Field

SchemaCheck: TypeAlias = Callable[[Any], Collection[Field]]

_NO_SUCH_KEY = "no such key"
_HEADING_KEYS = 16


class Faults(Struct, frozen=True):
    data: Any
    repeated: frozenset[int]
    """The lines of every copy of a repeated key."""
    misfit: dict[int, range]
    """For the line of each violation, the lines of its value, which the schema could not check."""
    missing: frozenset[tuple[int, str | int]]
    """The line of a mapping's own key or dash, and the required key that it lacks."""

    @classmethod
    def of(cls, root: Node, text: Text, refused: SchemaCheck) -> Faults:
        return cls._found(root, text.line_of, refused)

    @classmethod
    def after(cls, edits: Iterable[Edit], text: Text, document: Document, refused: SchemaCheck) -> Faults | None:
        """None if the edited document does not parse."""
        root, line_of = edited_document(text, document, edits)
        return cls._found(root, line_of, refused) if root else None

    @classmethod
    def _found(cls, root: Node, line_of: Callable[[int], int], refused: SchemaCheck) -> Faults:
        data = to_data(root)
        misfit, missing = {}, set()
        for field in refused(data):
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

    @property
    def count(self) -> int:
        return len(self.lines) + len(self.missing)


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


class Probe:
    """In the fields that it is given, every list position is 0."""

    def __init__(self, outline: Outline, refused: SchemaCheck) -> None:
        self._refused = refused
        self._answers: dict[tuple[Field, str], Collection[Field]] = {}
        # The scalars at the top say which schema applies, and the first few count even if they are misindented.
        scalars = [row for row in outline.rows if row.key and row.value and not row.dashes]
        top = min((row.column for row in scalars), default=0)
        heading = [row for row in scalars if row.column == top and not row.tabbed][:_HEADING_KEYS] + scalars[:2]
        self._heading = {row.key: _parse(_sample(row)) for row in reversed(heading)}

    def refuses_value(self, field: Field, row: Row) -> bool:
        if row.key == "<<":
            return False
        if row.kind is Value.ENCLOSED and row.value[0] in "[{":
            return self.refuses_collection(field, is_list=row.value[0] == "[")
        return field in self._ask(field, _sample(row))

    def refuses_collection(self, field: Field, is_list: bool) -> bool:
        if is_list:
            return field in self._ask(field, "[]") and field in self._ask(field, "[x]")  # It may have a least length.
        return field in self._ask(field, f"{_NO_SUCH_KEY}: x") and not self.names_keys(field)

    def names_keys(self, field: Field) -> bool:
        """Whether the mapping at `field` takes only the keys that the schema lists."""
        return (*field, _NO_SUCH_KEY) in self._ask(field, f"{_NO_SUCH_KEY}: x")

    def lists_key(self, field: Field, key: str) -> bool:
        samples = ("x", "1", "true", "[]", "{}")
        inner = (*field, key)
        return self.names_keys(field) and any(inner not in self._ask(inner, sample) for sample in samples)

    def _ask(self, field: Field, sample: str) -> Collection[Field]:
        if (field, sample) not in self._answers:
            data = nested(field, _parse(sample))
            self._answers[field, sample] = self._refused(self._heading | data if isinstance(data, dict) else data)
        return self._answers[field, sample]


def nested(field: Field, value: Any) -> Any:
    """The least data that holds `value` at `field`."""
    for step in reversed(field):
        value = [value] if isinstance(step, int) else {step: value}
    return value


def _sample(row: Row) -> str:
    """The row's value, or one of the same type where the value is not all on this line."""
    if row.kind is Value.PLAIN:
        return "null" if row.value[0] == "*" else row.value
    if row.kind is Value.ENCLOSED and row.value[0] in "[{":
        return "[]" if row.value[0] == "[" else "{}"
    return row.value if row.kind is Value.ENCLOSED and row.value[1:].endswith(row.value[0]) else "text"


@lru_cache(maxsize=1024)
def _parse(sample: str) -> Any:
    root = read_document(sample).root
    return to_data(root) if root else sample
