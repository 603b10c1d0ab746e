"""What a checkup is made of. It holds no secret."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from bot.core.errors import PrefluxError
from bot.core.prose import Prose

Level = Literal["ok", "note", "mend"]
"""With a `note`, preflux works, but could do more."""


class Observation(Struct, frozen=True):
    level: Level
    fact: Prose
    remedy: Prose | None = None
    details: tuple[Prose, ...] = ()


class Section(Struct, frozen=True):
    title: str
    observations: tuple[Observation, ...]

    @property
    def faults(self) -> int:
        return sum(each.level == "mend" for each in self.observations)


def fault(error: PrefluxError) -> Observation:
    """Its message already says what to do."""
    return Observation("mend", Prose((str(error),)))
