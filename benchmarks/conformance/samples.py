"""The valid manifests, and the places in them where a mistake can be made. PyYAML reads them, not preflux."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import yaml


@dataclass(frozen=True)
class Site:
    """An entry of a mapping, or an item of a list. Lines count from 0."""

    key: yaml.Node | None
    value: yaml.Node
    name: str
    """Its key; for an item, the list's key."""
    lines: range
    parent: range
    in_flow: bool


@dataclass(frozen=True)
class Sample:
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return self.text.splitlines(keepends=True)

    @cached_property
    def kind(self) -> str:
        return str(yaml.load(self.text, yaml.CSafeLoader)["kind"])

    @cached_property
    def sites(self) -> list[Site]:
        return list(_sites(yaml.compose(self.text, yaml.SafeLoader), "", range(len(self.lines))))


@cache
def samples() -> list[Sample]:
    files = sorted(Path(__file__).with_name("manifests").glob("*.yaml"))
    return [Sample(text) for file in files for text in file.read_text().split("---\n")]


@cache
def values_under(name: str) -> list[str]:
    """What the samples write under this key, for a value that is pasted from the wrong place."""
    nodes = [site.value for sample in samples() for site in sample.sites if site.name == name]
    return sorted({node.value for node in nodes if isinstance(node, yaml.ScalarNode) and node.style != "|"})


def _sites(node: yaml.Node | None, name: str, parent: range) -> Iterator[Site]:
    if isinstance(node, yaml.CollectionNode):
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ((None, item) for item in node.value):
            lines = range((key or value).start_mark.line, _last_line(value) + 1)
            site = Site(key, value, key.value if key else name, lines, parent, bool(node.flow_style))
            yield site
            yield from _sites(value, site.name, lines)


def _last_line(node: yaml.Node) -> int:
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _last_line(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
    return int(node.end_mark.line - (node.end_mark.column == 0))
