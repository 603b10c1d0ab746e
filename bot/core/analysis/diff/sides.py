"""A cluster on one side of a change: tells what is absent from what is merely out of sight."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property

from bot.core.flux.build.result import BlockedStep, BrokenDocument, FailedStep
from bot.core.flux.fleet import Cluster, Failure, RefusedObject
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.message import Message, msg


class Side:
    """A cluster in the base or in the head."""

    def __init__(self, cluster: Cluster | None, words: Message) -> None:
        self.words = words
        self.objects = list(cluster.objects_with_charts()) if cluster else []
        self.owners = {_key(each): each for each in cluster.kustomizations} if cluster else {}
        self._releases = {each.declaration.id: each for each in cluster.releases} if cluster else {}
        self._broken: dict[str, set[Hashable]] = defaultdict(set)
        for failure in cluster.failures if cluster else ():
            self._broken[_key(failure.owner)].add(_broken_part(failure))

    @cached_property
    def by_id(self) -> dict[str, Object]:
        return {each.id: each for each in self.objects}

    def owner_like(self, other: Kustomization) -> Kustomization | None:
        return self.owners.get(_key(other))

    def release_like(self, declaration: Object) -> Release | None:
        return self._releases.get(declaration.id)

    def why_it_sees_less(self, owner: Kustomization, other: Side) -> Message | None:
        """Of a Kustomization that this side declares. None if it sees all of the build that the other side sees."""
        own = self.owner_like(owner)
        if self._broken[_key(owner)] - other._broken[_key(owner)]:
            return msg("Kustomization {} does not build {}", owner.id, self.words)
        if not own:
            return self.unbuilt(owner.id)
        return partly_unseen(owner) if unseen_parts(own) - unseen_parts(other.owner_like(owner)) else None

    def why_it_may_hold(self, rendered: Object, other: Side) -> Message | None:
        """Of an object that only the other side shows. None if this side surely lacks it."""
        if isinstance(rendered, MadeObject) and rendered.maker.id not in self.by_id:
            return self.why_it_may_hold(rendered.maker, other)
        if isinstance(rendered, ChartObject):
            release = self.release_like(rendered.maker)
            if not release or release.objects is None:
                return unrendered(rendered.maker)
            return next((in_doubt(each) for each in release.objects if each.in_doubt), None)
        if isinstance(rendered, MadeObject) and rendered.maker.id not in self._makers:
            return msg("what {} makes was not seen {}", rendered.maker.title, self.words)
        owner, parent = rendered.owner, rendered.owner.declaration
        if not self.owner_like(owner):
            if owner.is_root or not isinstance(parent, Object):
                return None
            if parent.id not in self.by_id:
                return self.why_it_may_hold(parent, other)
        return self.why_it_sees_less(owner, other)

    def unbuilt(self, name: str) -> Message:
        return msg("Kustomization {} was not built {}", name, self.words)

    @cached_property
    def _makers(self) -> set[str]:
        return {each.maker.id for each in self.objects if isinstance(each, MadeObject)}


def release_of(rendered: Object) -> str:
    return full_name(rendered.maker) if isinstance(rendered, ChartObject) else ""


def full_name(rendered: Object) -> str:
    return "/".join(filter(None, (rendered.namespace, rendered.stable_name)))


def unrendered(release: Object) -> Message:
    return msg("the chart of HelmRelease {} was not rendered", full_name(release))


def in_doubt(rendered: Object) -> Message:
    if isinstance(rendered, ChartObject):
        return msg("some values of HelmRelease {} are unknown", full_name(rendered.maker))
    return partly_unseen(rendered.owner)


def partly_unseen(owner: Kustomization) -> Message:
    return msg("a part of Kustomization {} was not seen", owner.id)


def unseen_parts(owner: Kustomization | None) -> set[str]:
    return {each.obstacle.entry for each in owner.built.unseen} if owner and owner.built else set()


def _broken_part(failure: Failure) -> Hashable:
    """In a form that compares: the same break in base and head hides no change."""
    fault, built = failure.fault, failure.owner.built
    if isinstance(fault, BrokenDocument):
        return fault.file.blob.digest
    if isinstance(fault, RefusedObject):
        return fault.object.printed.text, fault.message
    if isinstance(fault, BlockedStep) and built:
        unreadable = built.layout.artifact.files.get(fault.obstacle.name)
        return fault.obstacle, unreadable and unreadable.blob.digest
    if isinstance(fault, FailedStep) and built:
        # What was set aside may be any part of the build.
        return fault.message, repr(failure.owner.spec), *(each.blob.digest for each in built.layout.files.values())
    return type(fault).__name__, repr(failure.owner.spec)


def _key(owner: Kustomization) -> str:
    """A root is the same one, whatever it is called."""
    return "" if owner.is_root else owner.id
