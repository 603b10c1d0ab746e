"""Keeps an index for as long as the cluster or tree that it was made from, so that all rules share one."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

_Subject = TypeVar("_Subject")
_Index = TypeVar("_Index")


def once_for_each(make: Callable[[_Subject], _Index]) -> Callable[[_Subject], _Index]:
    """The index must not refer to its subject, or neither is ever freed."""
    made: WeakKeyDictionary[_Subject, _Index] = WeakKeyDictionary()

    @wraps(make)
    def get(subject: _Subject) -> _Index:
        if subject not in made:
            made[subject] = make(subject)
        return made[subject]

    return get
