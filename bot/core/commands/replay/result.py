"""What a replay found. Like a report, it holds no Secret's value."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, date, datetime

from msgspec import Struct, field

from bot.core.analysis.report import Coverage, Diagnostic, Unchecked
from bot.core.source.history import Commit

_LAST_SECOND = 253402300799  # of the year 9999; a commit may claim any time


def day_of(commit: Commit) -> date:
    return datetime.fromtimestamp(min(commit.time, _LAST_SECOND), UTC).date()


class Fault(Struct, eq=False):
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


class Replay(Struct):
    """It grows as the commits are gone through."""

    commits: Sequence[Commit]
    """Oldest first."""
    is_cut_short: bool
    faults: list[Fault] = field(default_factory=list)
    """In the order in which they were seen."""
    stopped: list[Commit] = field(default_factory=list)
    """Those that brought a new error."""
    undecided: list[Undecided] = field(default_factory=list)
    """What such a commit brought or repaired is put down to the next one with a verdict."""
    without_cluster: int = 0
    """How many commits held nothing to check."""
    has_fleet: bool = False
    """Commits were judged in the clusters of another repository, of which only the present state is known."""
    warnings: list[Warned] = field(default_factory=list)
    """Each with the commit that brought it."""
    coverage: dict[Commit, Coverage] = field(default_factory=dict)
    """Of each commit that changed any object."""
    unchecked: Sequence[Unchecked] = ()
    """What could not be seen in the last commit with a verdict."""

    @property
    def total_coverage(self) -> Coverage:
        counts = self.coverage.values()
        return Coverage(sum(each.changed for each in counts), sum(each.checked for each in counts))
