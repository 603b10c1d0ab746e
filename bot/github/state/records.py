"""Records that one job leaves for later ones, as JSON beside the queue. Any may be lost, so they only save work."""

from __future__ import annotations

from contextlib import suppress
from typing import TypeVar

from msgspec import DecodeError, json

from bot.github.job import Attempt

T = TypeVar("T")


def keep(attempt: Attempt, name: str, record: object, seconds: float) -> None:
    attempt.keep(name, json.encode(record).decode(), seconds)


def recall(attempt: Attempt, name: str, kind: type[T]) -> T | None:
    with suppress(DecodeError):  # there is none, or another release wrote it
        return json.decode(attempt.recall(name) or "", type=kind)
    return None
