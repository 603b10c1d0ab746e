"""Ways to work a thing out once: an index, and a result that is kept for as long as what it is about."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

_Subject = TypeVar("_Subject")
_Context = ParamSpec("_Context")
_Result = TypeVar("_Result")


def grouped(items: Iterable[_Subject], key: Callable[[_Subject], _Result]) -> dict[_Result, list[_Subject]]:
    """Unlike `itertools.groupby`, it needs no sorted input."""
    groups: dict[_Result, list[_Subject]] = {}
    for each in items:
        groups.setdefault(key(each), []).append(each)
    return groups


def once_for_each(
    make: Callable[Concatenate[_Subject, _Context], _Result],
) -> Callable[Concatenate[_Subject, _Context], _Result]:
    """Only the first argument tells calls apart. The result must not refer to it, or neither is ever freed."""
    made: WeakKeyDictionary[_Subject, _Result] = WeakKeyDictionary()

    @wraps(make)
    def get(subject: _Subject, /, *context: _Context.args, **named: _Context.kwargs) -> _Result:
        if subject not in made:
            made[subject] = make(subject, *context, **named)
        return made[subject]

    return get
