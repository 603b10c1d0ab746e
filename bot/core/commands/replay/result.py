"""What a replay found. Like a report, it holds no Secret's value."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct

from bot.core.analysis.report import Coverage, Diagnostic, Unchecked
from bot.core.source.history import Commit


class Fault(Struct, frozen=True):
    error: Diagnostic
    """As it was first seen."""
    introduced: Commit | None
    """None if it is older than the commits replayed."""
    repaired: Commit | None = None
    """None if it is still there."""
    was_hidden: bool = False
    """It came to light only when a broken build was repaired, so no check would have stopped it."""
    returns: tuple[Commit, ...] = ()
    """Later commits that would have been stopped for it, as they brought it back into view."""

    @property
    def seconds(self) -> int | None:
        """How long it stayed, if both ends are known."""
        return max(0, self.repaired.time - self.introduced.time) if self.introduced and self.repaired else None


class Warned(Struct, frozen=True):
    commit: Commit
    warning: Diagnostic


class Undecided(Struct, frozen=True):
    commit: Commit
    reason: str


class Replay(Struct, frozen=True):
    commits: Sequence[Commit]
    """Oldest first."""
    faults: Sequence[Fault]
    """In the order in which they were seen."""
    stopped: Sequence[Commit]
    """Those that brought a new error."""
    undecided: Sequence[Undecided]
    """What such a commit brought or repaired is put down to the next one with a verdict."""
    without_cluster: int
    """How many commits held nothing to check."""
    is_cut_short: bool
    warnings: Sequence[Warned]
    """Each with the commit that brought it."""
    coverage: Mapping[Commit, Coverage]
    """Of each commit that changed any object."""
    unchecked: Sequence[Unchecked]
    """What could not be seen in the last commit with a verdict."""

    @property
    def total_coverage(self) -> Coverage:
        counts = self.coverage.values()
        return Coverage(sum(each.changed for each in counts), sum(each.checked for each in counts))
