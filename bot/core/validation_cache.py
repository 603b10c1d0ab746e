"""Spares a validation the objects that have passed it before: in the base, in another cluster or in an earlier run."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

from bot.core.disk_cache import DiskCache, code_fingerprint

P = ParamSpec("P")
T = TypeVar("T")

_MOST_KEPT = 50_000
_DIGEST_BYTES = 16

_passed: dict[bytes, None] = {}
"""Those used last come last."""


def remembers_passes(validate: Callable[P, list[T]]) -> Callable[P, list[T]]:
    """For a pure function whose arguments' `repr` shows all that matters of them. It passes by finding nothing."""

    @wraps(validate)
    def remembering(*arguments: P.args, **options: P.kwargs) -> list[T]:
        asked = repr((validate.__qualname__, arguments, options)).encode()
        digest = hashlib.sha256(asked).digest()[:_DIGEST_BYTES]
        found = [] if digest in _passed else validate(*arguments, **options)
        if not found:
            _passed[digest] = _passed.pop(digest, None)
        return found

    return remembering


@contextmanager
def passes_kept_in(store: DiskCache) -> Iterator[None]:
    kept = store.get(key := f"passes/{code_fingerprint()}") or b""
    _passed.update((kept[at : at + _DIGEST_BYTES], None) for at in range(0, len(kept), _DIGEST_BYTES))
    known = len(_passed)
    yield
    if len(_passed) > known:
        store.put(key, b"".join(list(_passed)[-_MOST_KEPT:]))
