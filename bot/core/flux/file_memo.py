"""Keeps what was read from each file of a repository, so that later trees and runs need not parse it again."""

from __future__ import annotations

import json
from collections.abc import Callable
from itertools import islice
from typing import Any, TypeVar, cast

from bot.core.disk_cache import DiskCache, code_fingerprint, from_json
from bot.core.memo import once_for_each
from bot.core.source.tree import File, Tree

_Json = TypeVar("_Json")

_MOST_PER_FILE = 6
"""Results to keep, for each file of the tree. That leaves room for the versions of other branches."""


class FileMemo:
    """One entry of the cache holds a whole repository's results: an entry for each file would be slower than parsing.

    A result is found by the file's path and digest, so one that another tree left behind is never wrong.
    """

    def __init__(self, store: DiskCache, tree: Tree, topic: str) -> None:
        # The top directories tell one repository from another, and seldom change.
        tops = sorted({name.partition("/")[0] for name in tree.files if "/" in name})
        self._store, self._key = store, ascii((code_fingerprint(), topic, tops))
        loaded = _loaded(store)
        if self._key not in loaded:
            loaded[self._key] = from_json(store.get(self._key) or "{}")
        self._results, self._most = loaded[self._key], _MOST_PER_FILE * len(tree.files)
        self._is_changed = False

    def get(self, read: Callable[[File], _Json], file: File) -> _Json:
        """`read(file)`, which must depend on nothing else, and give data that JSON can hold."""
        key = f"{read.__name__} {file.blob.digest} {file.path}"
        if key in self._results:
            result = cast(_Json, self._results.pop(key))  # so that the least recently used come first
        else:
            result, self._is_changed = read(file), True
        self._results[key] = result
        return result

    def save(self) -> None:
        if self._is_changed:
            for key in list(islice(self._results, max(len(self._results) - self._most, 0))):
                del self._results[key]
            self._store.put(self._key, json.dumps(self._results).encode())
            self._is_changed = False


@once_for_each
def _loaded(_: DiskCache) -> dict[str, dict[str, Any]]:
    """The entries that this analysis has read, by key."""
    return {}
