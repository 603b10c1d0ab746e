"""What a checkup is made of. It holds no secret."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from bot.core.errors import PrefluxError
from bot.core.prose import Prose

Level = Literal["ok", "note", "mend"]
"""With a `note`, preflux works, but could do more."""


@dataclass(frozen=True)
class Observation:
    level: Level
    fact: Prose
    remedy: Prose | None = None
    details: tuple[Prose, ...] = ()


@dataclass(frozen=True)
class Section:
    title: str
    observations: tuple[Observation, ...]

    @property
    def faults(self) -> int:
        return sum(each.level == "mend" for each in self.observations)


def fault(error: PrefluxError) -> Observation:
    """Its message already says what to do."""
    return Observation("mend", Prose((str(error),)))
