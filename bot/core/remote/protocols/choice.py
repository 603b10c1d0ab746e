"""Chooses among the versions that a host listed in full."""

from __future__ import annotations

from collections.abc import Collection

from bot.core.message import Message, msg
from bot.core.remote.failures import AbsentError
from bot.core.remote.versions import matching, newest_first, parse_constraint, parse_full_version


def in_range(offered: Collection[str], wanted: str, subject: Message) -> tuple[str, ...]:
    """Newest first, and at least one."""
    if found := matching(offered, wanted):
        return found
    if parse_full_version(wanted):
        reason = msg("{} has no version {}", subject, wanted)
    elif parse_constraint(wanted):
        reason = msg("{} has no version that matches {}", subject, wanted)
    else:
        reason = msg("{} has no version {}, which is not a valid range either", subject, wanted)
    raise AbsentError(reason, newest_first(offered))
