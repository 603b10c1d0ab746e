"""Finds what was written for an object by its name, to which kustomize may have added prefixes and suffixes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class ByName(Generic[T]):
    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._items: dict[str, list[T]] = {}
        for name, item in named:
            self._items.setdefault(name, []).append(item)
        self._lengths = sorted(set(map(len, self._items)), reverse=True)

    def within(self, rendered: str) -> Iterator[list[T]]:
        """Those whose name is a part of `rendered`, as `web` is of `prod-web`: a list per length, longest first."""
        for length in self._lengths:
            parts = dict.fromkeys(rendered[start : start + length] for start in range(len(rendered) - length + 1))
            if found := [item for part in parts for item in self._items.get(part, ())]:
                yield found

    def longest(self) -> list[T]:
        return [item for name, items in self._items.items() if len(name) == self._lengths[0] for item in items]
