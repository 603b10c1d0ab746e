"""Spares a pure function the objects that base, head and many clusters have in common."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from bot.core.source.values import Data

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class _Content:
    data: Data = field(compare=False)
    text: str


def once_for_equal_data(function: _Function) -> _Function:
    """For a function of mappings and hashable values. Its callers share the result, so none may change it."""

    @lru_cache(maxsize=4096)
    def once(*arguments: Hashable) -> Any:
        return function(*(each.data if isinstance(each, _Content) else each for each in arguments))

    @wraps(function)
    def cached(*arguments: Any) -> Any:
        return once(*(_Content(each, repr(each)) if isinstance(each, dict) else each for each in arguments))

    return cast(_Function, cached)
