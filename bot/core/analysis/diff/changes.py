"""The rendered diff, as a report holds it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Changes:
    pass
