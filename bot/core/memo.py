"""Keeps a result for as long as the object, cluster or tree that it is about, so that all rules share one."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

_Subject = TypeVar("_Subject")
_Context = ParamSpec("_Context")
_Result = TypeVar("_Result")


def once_for_each(
    make: Callable[Concatenate[_Subject, _Context], _Result],
) -> Callable[Concatenate[_Subject, _Context], _Result]:
    """Only the first argument tells calls apart. The result must not refer to it, or neither is ever freed."""
    made: WeakKeyDictionary[_Subject, _Result] = WeakKeyDictionary()

    @wraps(make)
    def get(subject: _Subject, /, *context: _Context.args, **named: _Context.kwargs) -> _Result:
        try:
            return made[subject]
        except KeyError:
            pass
        result = made[subject] = make(subject, *context, **named)
        return result

    return get
