"""What a fetch can give."""

from __future__ import annotations

from msgspec import Struct

from bot.core.message import Message
from bot.core.source.tree import Tree


class Fetched(Struct, frozen=True):
    tree: Tree
    """Its files' paths are its own, not the repository's. A chart has Chart.yaml at the root."""
    revision: str
    """The commit, the digest, or the chart's version."""
    needed_credentials: bool = False


class Unavailable(Struct, frozen=True):
    """It is down, private, too large or not allowed. That proves nothing about the repository."""

    reason: Message
    """A clause that can follow a colon, such as "`example.com` is not among the allowed hosts"."""


class Absent(Struct, frozen=True):
    """The host answered for certain that the source is there, and that it has no such version or chart."""

    reason: Message
    offered: tuple[str, ...] = ()
    """The versions that it has, newest first; or the charts, if it is the chart that is absent."""
    is_chart_absent: bool = False
    moved_to: str = ""
    """The OCI repository in which the index says that the chart is."""


Result = Fetched | Unavailable | Absent
