"""The results of `preflux doctor`. They hold no secret."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from bot.core.errors import PrefluxError
from bot.core.message import Message

Level = Literal["ok", "note", "mend"]
"""With a `note`, preflux works, but could do more."""


class Observation(Struct, frozen=True):
    level: Level
    fact: Message
    remedy: Message | None = None
    details: tuple[Message, ...] = ()


class Section(Struct, frozen=True):
    title: str
    observations: tuple[Observation, ...]

    @property
    def faults(self) -> int:
        return sum(each.level == "mend" for each in self.observations)


def fault(error: PrefluxError) -> Observation:
    """Its message already says what to do."""
    return Observation("mend", Message((str(error),)))
