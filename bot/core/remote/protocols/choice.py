"""Chooses among the versions that a host listed in full."""

from __future__ import annotations

from collections.abc import Collection

from bot.core.prose import Prose, say
from bot.core.remote.failures import AbsentError
from bot.core.remote.versions import matching, newest_first, parse_constraint, parse_full_version


def in_range(offered: Collection[str], wanted: str, subject: Prose) -> tuple[str, ...]:
    """Newest first, and at least one."""
    if found := matching(offered, wanted):
        return found
    if parse_full_version(wanted):
        reason = say("{} has no version {}", subject, wanted)
    elif parse_constraint(wanted):
        reason = say("{} has no version that matches {}", subject, wanted)
    else:
        reason = say("{} has no version {}, which is not a valid range either", subject, wanted)
    raise AbsentError(reason, newest_first(offered))
