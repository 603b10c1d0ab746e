"""What preflux could not see, and why."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from bot.core.flux.artifact.source_spec import without_credentials
from bot.core.flux.build.layout import Blocker, Layout, Step
from bot.core.flux.objects import Kustomization, Object, Reference
from bot.core.message import Message, msg
from bot.core.settings.model import FILE_NAME
from bot.core.source.tree import ROOT, is_within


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


class UnseenError(Exception):
    """preflux cannot work out what a chart or a template gives. That says nothing about whether Flux can."""

    def __init__(self, reason: Message) -> None:
        self.reason = reason


def not_deployed(cluster: str) -> Gap:
    reason = msg("as far as it builds, none of its sources is this repository")
    return Gap(FILE_NAME, msg("the fleet's cluster {} was not used: {}", cluster, reason))


def build_gaps(owner: Kustomization, absent_holders: Sequence[Reference]) -> Iterator[Gap]:
    assert owner.built
    layout, everything = owner.built.layout, None if owner.external else ROOT
    for blocked in owner.built.unseen:
        step, obstacle = blocked.step, blocked.obstacle
        path, entry = _source_file_of_step(step, layout) or source_file_of(owner), without_credentials(obstacle.entry)
        is_ours = not (owner.external or _fetched_by(obstacle.name, layout))
        if obstacle.blocker is Blocker.REMOTE:
            reason = msg("{} is remote, and was not fetched", entry)
            yield Gap(path, msg("{}: {}", reason, obstacle.reason) if obstacle.reason else reason)
        elif obstacle.blocker is not Blocker.UNREADABLE:
            yield Gap(path, msg("preflux cannot follow {}", entry), (obstacle.name or entry) if is_ours else None)
        elif (file := layout.artifact.files[obstacle.name]).is_external:
            yield Gap(path, msg("kustomize can read the YAML of {}, but preflux cannot", file.path))
        else:
            yield Gap(obstacle.name, msg("kustomize can read this YAML, but preflux cannot"), ROOT)
    if owner.built.faults:
        reason = msg("Kustomization {} does not build, so more faults may show once it does", owner.id)
        yield Gap(source_file_of(owner), reason, everything)
    elif owner.built.doubted:
        count = msg("{} objects", len(owner.built.doubted)) if len(owner.built.doubted) > 1 else msg("1 object")
        reason = msg("{} of Kustomization {} may be changed by a file that preflux could not read", count, owner.id)
        yield Gap(source_file_of(owner), reason)
    for holder in absent_holders:
        yield Gap(owner.cluster, msg("{} is not in Git, so values that use its variables are unknown", str(holder)))


def source_file_of(subject: Kustomization | Object) -> str:
    """The file of this repository that holds it or brings it in, as well as can be told without tracing.

    Only for a part of the fleet that this repository names is it an address.
    """
    if isinstance(subject, Object):
        layout, printed = subject.built.layout, subject.printed
        file = layout.artifact.files.get(printed.origin)
        if file and not file.is_external:
            return file.path
        layer = layout.layers.get(printed.generated_in)
        if printed.generated_in and not (layer and layer.file and layer.file.is_external):
            return printed.generated_in
        step = _fetched_by(printed.origin or printed.generated_in, layout)
        return _source_file_of_step(step, layout) or source_file_of(subject.owner)
    if isinstance(subject.declaration, Object):
        return source_file_of(subject.declaration)
    return subject.declaration.file.path if subject.declaration else subject.cluster


def _source_file_of_step(step: Step | None, layout: Layout) -> str | None:
    while step and step.file and step.file.is_external:
        step = _fetched_by(step.directory, layout)
    return step.file.path if step and step.file else None


def _fetched_by(name: str, layout: Layout) -> Step | None:
    """The first step to fetch the repository or file in which `name` lies."""
    return next((step for step in layout.steps for fetch in step.fetches if is_within(name, fetch.root)), None)
