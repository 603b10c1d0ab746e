"""A cluster in the base or in the head, indexed for comparing it with the other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property

from msgspec import Struct

from bot.core.flux.build.result import BlockedStep, BrokenDocument, FailedStep
from bot.core.flux.fleet import Cluster, Failure, Fleet, RefusedObject, Stage
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.flux.objects import Kustomization, MadeObject, Object, Reference
from bot.core.memo import grouped
from bot.core.message import Message, msg
from bot.core.model.inventory import Inventory, inventory_of
from bot.core.model.key import ObjectKey
from bot.core.source.values import list_at, value_at


class Side(Struct, frozen=True, eq=False, dict=True):
    cluster: Cluster
    fleet: Fleet
    when: Message
    """The words for this side in a sentence, such as "in the base"."""

    @cached_property
    def inventory(self) -> Inventory:
        return inventory_of(self.cluster)

    def key(self, rendered: Object) -> ObjectKey:
        return self.inventory.key(rendered)

    def copies(self, key: ObjectKey) -> list[Object]:
        """More than one if several Kustomizations apply it. What charts render is not among them."""
        return [each for each in self.inventory.copies(key) if not isinstance(each, ChartObject)]

    def held_by(self, holder: str) -> list[Object]:
        """What a Kustomization, a ResourceSet or a HelmRelease applies. `holder` is as `holder_of` gives it."""
        return self._held.get(holder, [])

    @cached_property
    def owners(self) -> dict[str, Kustomization]:
        """The Kustomizations that were built, by id."""
        return {each.id: each for each in self.cluster.kustomizations}

    def owner_like(self, other: Kustomization) -> Kustomization | None:
        """The same Kustomization on this side. A root is the same one, whatever it is called."""
        return self._owners_by_role.get(_role(other))

    @cached_property
    def releases(self) -> dict[Object, Release]:
        """By their HelmRelease."""
        return {each.declaration: each for each in self.cluster.releases}

    def chart_objects(self, declaration: Object) -> list[ChartObject] | None:
        """What Helm upgrades and uninstalls, which hooks are not. None if the chart was not rendered."""
        release = self.releases.get(declaration)
        if release is None or release.objects is None:
            return None
        return [each for each in release.objects if not each.is_hook]

    def fails(self, owner: Kustomization) -> bool:
        """Whether Flux is certain to give up on the Kustomization before it applies anything."""
        return _role(owner) in self._faults

    def why_it_sees_less(self, owner: Kustomization, other: Side) -> Message | None:
        """Of a Kustomization that this side declares. None if it sees all of the build that the other side sees."""
        if self._faults.get(_role(owner), set()) - other._faults.get(_role(owner), set()):
            return msg("Kustomization {} does not build {}", owner.id, self.when)
        if not (own := self.owner_like(owner)):
            return self.not_built(owner.id)
        return partly_unseen(owner) if unseen_entries(own) - unseen_entries(other.owner_like(owner)) else None

    def not_built(self, name: str) -> Message:
        return msg("Kustomization {} was not built {}", name, self.when)

    @cached_property
    def _held(self) -> dict[str, list[Object]]:
        return grouped(self.cluster.objects_with_charts(), holder_of)

    @cached_property
    def _owners_by_role(self) -> dict[str, Kustomization]:
        return {_role(each): each for each in self.cluster.kustomizations}

    @cached_property
    def _faults(self) -> dict[str, set[Hashable]]:
        found = defaultdict(set)
        for failure in self.cluster.failures:
            fault = failure.fault
            # A source or a ResourceSet that fails in its own controller was applied, and so was all beside it.
            if not isinstance(fault, RefusedObject) or (fault.certain and fault.stage is not Stage.ARTIFACT):
                found[_role(failure.owner)].add(_comparable(failure))
        return found


def holder_of(rendered: Object) -> str:
    """The id of what applies it and prunes it: its Kustomization, or else the HelmRelease or ResourceSet."""
    return rendered.maker.id if isinstance(rendered, MadeObject) else rendered.owner.id


def holder_title(rendered: Object) -> Message:
    return rendered.maker.title if isinstance(rendered, MadeObject) else msg("Kustomization {}", rendered.owner.id)


def parent_of(rendered: Object) -> Object | None:
    """The object that declares its holder. None for the objects of a root, which starts outside Git."""
    if isinstance(rendered, MadeObject):
        return rendered.maker
    parent = rendered.owner.declaration
    return parent if isinstance(parent, Object) and not rendered.owner.is_root else None


def inputs_of(rendered: Object) -> list[Reference]:
    """The source of a Flux Kustomization or a HelmRelease, and the objects that hold a release's values."""
    spec = rendered.data.get("spec")
    sources = (value_at(spec, *field) for field in (("sourceRef",), ("chartRef",), ("chart", "spec", "sourceRef")))
    return [Reference.read(each, rendered.namespace) for each in (*sources, *list_at(spec, "valuesFrom"))]


def full_name(rendered: Object) -> str:
    return "/".join(filter(None, (rendered.namespace, rendered.stable_name)))


def release_name(rendered: Object) -> str:
    """That of the HelmRelease whose chart renders it, if one does."""
    return full_name(rendered.maker) if isinstance(rendered, ChartObject) else ""


def not_rendered(release: Object) -> Message:
    return msg("the chart of HelmRelease {} was not rendered", full_name(release))


def partly_unseen(owner: Kustomization) -> Message:
    return msg("a part of Kustomization {} was not seen", owner.id)


def unseen_entries(owner: Kustomization | None) -> set[str]:
    """The entries of its kustomization files that could not be followed, such as a private remote base."""
    return {each.obstacle.entry for each in owner.built.unseen} if owner and owner.built else set()


def _role(owner: Kustomization) -> str:
    return "" if owner.is_root else owner.id


def _comparable(failure: Failure) -> Hashable:
    """Equal for the same fault in base and head, which hides the same on both sides and so hides no change."""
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
