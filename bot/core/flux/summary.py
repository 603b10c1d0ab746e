"""What a report needs of a cluster that a change does not touch. It is plain data, and can be kept between runs."""

from __future__ import annotations

from msgspec import Struct

from bot.core.message import Message


class Gap(Struct, frozen=True):
    """A part that was not seen, and why. Nothing counts as missing if a gap may hold it."""

    path: str
    reason: Message
    hides: str | None = None
    """A directory of this repository whose manifests it may keep from view."""


class Schemaless(Struct, frozen=True):
    """The objects of one kind that has no schema."""

    api_version: str
    kind: str
    count: int
    home: str


class Unrendered(Struct, frozen=True):
    """Something that was not checked of a HelmRelease."""

    name: str
    home: str
    lack: Message


class ClusterSummary(Struct, frozen=True, eq=False):
    name: str
    files: frozenset[str]
    """Those that its builds read."""
    secret_files: frozenset[str]
    """Those that a secretGenerator reads, and patches aimed at Secrets."""
    is_cluster: bool
    is_tentative: bool
    kustomizations: int
    built: int
    objects: int
    gaps: tuple[Gap, ...]
    assumptions: tuple[Message, ...]
    schemaless: tuple[Schemaless, ...]
    unrendered: tuple[Unrendered, ...]
    masked_lines: tuple[tuple[str, int, str], ...] = ()
    """Path, line and what may be shown of it, for lines with a value that only its objects show to be secret."""
