"""YAML nodes, each with the characters that it covers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias

from msgspec import Struct

from bot.core.source.scalars import Dialect, Plain, as_text, resolve

_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}


class Scalar(Struct, frozen=True, eq=False, gc=False):
    start: int
    end: int
    text: str
    style: str
    """Empty for a plain scalar, else its quote, `|` or `>`."""
    tag: str | None = None

    def value(self, dialect: Dialect = Dialect.MANIFEST) -> Plain:
        typed = self.tag in _TYPED_TAGS if self.tag else not self.style
        return resolve(self.text, dialect) if typed else self.text


class Sequence(Struct, frozen=True, eq=False):
    start: int
    end: int
    items: tuple[Node, ...]
    flow: bool


class Mapping(Struct, frozen=True, eq=False, dict=True):
    start: int
    end: int
    pairs: tuple[tuple[Node, Node], ...]
    """As written: with repeated keys and `<<`."""
    flow: bool

    def entries(self) -> dict[str, tuple[Scalar, Node]]:
        """Key and value by name. The last of a repeated key wins, and own keys win over merged ones."""
        found: dict[str, tuple[Scalar, Node]] = {}
        for written, value in self.pairs:
            key = written.target if type(written) is Alias else written
            if type(key) is not Scalar:
                continue
            if key.text == "<<" and not key.style:
                merged = unalias(value)
                for source in map(unalias, merged.items if isinstance(merged, Sequence) else [merged]):
                    if isinstance(source, Mapping):
                        found = source.entries() | found
            else:
                found[key.text] = key, value
        return found

    @cached_property
    def index(self) -> dict[str, tuple[Scalar, Node]]:
        """`entries`, kept for a mapping in which many keys are looked up."""
        return self.entries()


class Alias(Struct, frozen=True, eq=False):
    start: int
    end: int
    target: Scalar | Sequence | Mapping


Node: TypeAlias = Scalar | Sequence | Mapping | Alias


def unalias(node: Node) -> Scalar | Sequence | Mapping:
    return node.target if isinstance(node, Alias) else node


def to_data(node: Node | None, dialect: Dialect = Dialect.MANIFEST) -> Any:
    """JSON data, with aliases and merges expanded."""
    if type(node) is Scalar:
        return node.value(dialect)
    if type(node) is Mapping:
        data = {}
        for key, value in node.entries().values():
            name = key.value(dialect)
            data[name if type(name) is str else as_text(name)] = to_data(value, dialect)
        return data
    if type(node) is Sequence:
        return [to_data(item, dialect) for item in node.items]
    return to_data(node.target, dialect) if type(node) is Alias else None


def descendants(node: Node) -> Iterator[Node]:
    """The node and all that is written inside it, in order. Aliases are not followed."""
    yield node
    if isinstance(node, Mapping):
        for key, value in node.pairs:
            yield from descendants(key)
            yield from descendants(value)
    elif isinstance(node, Sequence):
        for item in node.items:
            yield from descendants(item)
