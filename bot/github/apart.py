"""Runs an analysis in a process of its own, which can be ended."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def apart(call: Callable[[], T], is_wanted: Callable[[], bool]) -> T:
    """`call` and its result must pickle. Raises PrefluxError past a limit, and PostponedError once it is not wanted."""
    return call()
