"""The rendered diff, as a report holds it. Every string may be an author's, and none holds a Secret's value."""

from __future__ import annotations

from typing import Literal, TypeAlias

from msgspec import Struct

from bot.core.message import Message, msg

DEFINITION = "CustomResourceDefinition"

Action: TypeAlias = Literal["removed", "orphaned", "changed", "added"]
"""Flux deletes what is removed. What is orphaned is no longer rendered, but stays in the cluster."""


RiskKind: TypeAlias = Literal[
    "major-version",
    "downgrade",
    "prerelease",
    "skips-staging",
    "crd",
    "wider-rbac",
    "privileged-pod",
    "changed-default",
    "restart",
    "clear-secret",
    "suspend",
    "unpinned-version",
    "unknown",
]
"""In the order in which they are shown. The JSON report has these names. What was not seen is an `unknown` risk."""


class Subject(Struct, frozen=True):
    """An object in one cluster."""

    cluster: str
    kind: str
    name: str
    """With its namespace, and without a generated suffix."""
    release: str = ""
    """The HelmRelease whose chart renders it."""
    manifest: int = 0
    """A number shared by the objects that clusters make of one manifest under different names. Else 0."""


class Passage(Struct, frozen=True):
    where: str
    """Such as `spec.template.spec.containers[web]`. Empty at the top of the object."""
    lines: tuple[str, ...]
    """Each starts with `-`, `+` or a space."""


class Change(Struct, frozen=True):
    """One change, and all the objects that undergo it. What is unchanged in its passages is the first one's."""

    action: Action
    subjects: tuple[Subject, ...]
    passages: tuple[Passage, ...]
    """Empty for what is no longer rendered."""
    why_it_stays: Message | None = None
    """For what is orphaned."""
    hook: Message | None = None
    """For a Helm hook, when it runs."""


class Deployed(Struct, frozen=True):
    version: str
    clusters: tuple[str, ...]


class Bump(Struct, frozen=True):
    of: Literal["chart", "image", "source"]
    name: str
    """Empty where another image or chart takes the place of one, and `old` and `new` have the names."""
    old: str
    new: str
    clusters: tuple[str, ...]
    elsewhere: tuple[Deployed, ...] = ()
    """What the fleet's other clusters run after the change."""

    @property
    def words(self) -> Message:
        name = msg(" {}:", self.name) if self.name else msg("")
        return msg("{}{} {} → {}", Message((self.of,)), name, self.old, self.new)


class Risk(Struct, frozen=True):
    kind: RiskKind
    words: Message
    clusters: tuple[str, ...]


class Remark(Struct, frozen=True):
    words: Message
    clusters: tuple[str, ...]
    is_unchecked: bool = False
    """The report names it among what was not checked, with the reason."""


class Affected(Struct, frozen=True):
    """A Flux Kustomization whose objects change, in whichever clusters."""

    name: str
    objects: int
    after: tuple[str, ...]
    """The nearest affected ones that it waits for, or that render it."""


class Changes(Struct, frozen=True):
    bumps: tuple[Bump, ...] = ()
    objects: tuple[Change, ...] = ()
    """The most telling first."""
    relabelled: int = 0
    """Objects of charts that change in version labels and checksums alone."""
    unseen: tuple[Remark, ...] = ()
    """What may change too, but could not be compared."""
    kustomizations: tuple[Affected, ...] = ()
    """In dependency order."""
    risks: tuple[Risk, ...] = ()
