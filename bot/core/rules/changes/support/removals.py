"""The objects that a Kustomization or a ResourceSet prunes, each with all that is deleted along with it."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property

from msgspec import Struct, field

from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.kube.violation import Check
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.model.flux_objects import dependencies_of, owner_id
from bot.core.model.pruning import is_paused, prunes, why_kept
from bot.core.model.side import Side, holder_of
from bot.core.model.violations import validator_of, violations_of
from bot.core.rules.changes.support.data_loss import DataAtRisk, applied_by, deleted_with

_NEIGHBOURS = 10
"""Of many objects that are renamed alike, only so many are compared, on each side of the old one's position."""


class Newcomers:
    """The objects that one holder gains."""

    def __init__(self, objects: Sequence[Object] = ()) -> None:
        self._objects = objects
        self._by_name = grouped(objects, lambda each: "" if each.in_doubt or "${" in each.name else each.name)

    def may_include(self, gone: Object, head: Side) -> bool:
        """Whether one may be the same object: in another API group, with a mistyped kind, or with an unknown name."""
        groups = [self._objects] if "${" in gone.name else [self._by_name.get(name, ()) for name in (gone.name, "")]
        return any(_may_be(gone, each, head) for group in groups for each in group)

    def renamed_from(self, gone: Object) -> Object | None:
        """The one that `gone` most likely became, by a new name or a new namespace."""
        candidates = []
        for alike in (self._by_trait[trait] for trait in _traits(gone)):
            middle = bisect_left(alike, gone.position, key=lambda each: each.position)
            candidates += alike[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS]

        def likeness(each: Object) -> tuple[float, ...]:
            has_same_spec = "spec" in gone.data and each.data.get("spec") == gone.data["spec"]
            spelling = SequenceMatcher(None, each.name, gone.name).ratio()
            is_in_same_file = source_file_of(each) == source_file_of(gone)
            return each.name == gone.name, is_in_same_file, has_same_spec, spelling, -each.position

        return max(candidates, key=likeness, default=None)

    @cached_property
    def _by_trait(self) -> dict[Hashable, list[Object]]:
        found = defaultdict(list)
        for each in self._objects:
            for trait in _traits(each):
                found[trait].append(each)
        return found


def _traits(rendered: Object) -> list[Hashable]:
    """A renamed object keeps one of these: its name, or else its namespace with its file or its spec."""
    kept = [("name", rendered.name), ("file", rendered.namespace, source_file_of(rendered))]
    kept += [("spec", rendered.namespace, repr(rendered.data["spec"]))] if "spec" in rendered.data else []
    return [(rendered.group, rendered.kind, *each) for each in kept]


def _may_be(gone: Object, newcomer: Object, head: Side) -> bool:
    names, namespaces = {gone.name, newcomer.name}, {gone.namespace, newcomer.namespace}
    is_named_so = len(names) == 1 or any("${" in name for name in names)
    is_placed_so = len(namespaces) == 1 or any("${" in name or not name for name in namespaces)
    if gone.kind == newcomer.kind:
        return newcomer.in_doubt or (is_named_so and is_placed_so)
    if not (is_named_so and is_placed_so):
        return False
    return bool(validator_of(head.cluster).apis(newcomer).unserved(newcomer.api_version, newcomer.kind))


class Removal(Struct, eq=False):
    """An object of the base that its holder no longer has."""

    object: Object
    owner: Kustomization
    """The head's Kustomization that prunes it, or that applies the ResourceSet which does."""
    newcomers: Newcomers = field(default_factory=Newcomers)
    at_risk: list[DataAtRisk] = field(default_factory=list)
    """The data that is lost with it, and that no other holder brings back."""
    moves: list[tuple[Object, Object]] = field(default_factory=list)
    """Each object that is deleted with it and that another holder applies in the head, with that holder's copy."""


@once_for_each
def removals(change: ClusterChange) -> list[Removal]:
    left = {each for each in change.dropped if not isinstance(each, ChartObject)}
    arrived = {each for each in change.altered if not (old := change.earlier(each)) or old in change.dropped}
    holders, found = set(map(holder_of, left)), []
    for holder, owner in _pruners(change) if left else ():
        if holder in holders:
            newcomers = Newcomers([each for each in change.after.held_by(holder) if each in arrived])
            for gone in (each for each in change.before.held_by(holder) if each in left):
                if not newcomers.may_include(gone, change.after):
                    found.append(Removal(gone, owner, newcomers))
                    _follow(gone, found[-1], change)
    return found


def doubts_of(removal: Removal, change: ClusterChange) -> tuple[Message, ...]:
    """Why Flux may not prune it, or not at once."""
    owner, doubts = removal.owner, [_new_and_unbuilt(change), change.doubt]
    if owner.is_tentative:
        doubts.append(
            msg(
                "that is only if the Flux Kustomization for these files, which is not in Git here, has {}",
                "prune: true",
            )
        )
    elif owner.is_suspended:
        doubts.append(msg("Flux Kustomization {} is suspended, so this happens once it is resumed", owner.id))
    elif not prunes(owner) and not isinstance(removal.object, MadeObject):
        doubts.append(
            msg("this change also turns {} off, but {} may delete before it learns of that", "prune", owner.id)
        )
    return tuple(filter(None, doubts))


@once_for_each
def _new_and_unbuilt(change: ClusterChange) -> Message | None:
    added = (each.new for each in change.objects if each.new and not each.old and each.new.is_flux_kustomization)
    if unbuilt := [each.title for each in added if owner_id(each) not in change.after.owners]:
        return msg("preflux could not build the new {}, which may take the objects over in time", listing(unbuilt))
    return None


def _pruners(change: ClusterChange) -> Iterator[tuple[str, Kustomization]]:
    """The holders that get as far as pruning in the head, each with its Kustomization."""
    for owner in change.after.owners.values():
        if owner.built and not change.after.fails(owner):
            yield owner.id, owner
    for maker in (each for each in change.after.inventory.objects if each.group == OPERATOR):
        if not maker.in_doubt and not is_paused(maker):
            yield maker.id, maker.owner


def _follow(gone: Object, removal: Removal, change: ClusterChange) -> None:
    """Adds to `removal` what becomes of `gone`, and of all that it applied."""
    before = change.before
    if change.why_unseen(gone) or why_kept(gone, change):
        return
    children, moved = applied_by(gone, before), change.later(gone)
    # A Flux Kustomization that a chart takes over moves too. Any other object is reported as deleted then.
    if copies := change.after.copies(before.key(gone)) or ([moved] if moved and children is not None else []):
        if not any(_is_taken_over_first(each, removal.owner, change) for each in copies):
            removal.moves.append((gone, copies[0]))
    elif gone.owner.is_tentative and gone.reference in _in_new_clusters(change):
        return  # both directories may be applied to one cluster, from elsewhere
    elif children is not None:
        for each in children:
            _follow(each, removal, change)
    elif at_risk := list(deleted_with(gone, before)):
        never_existed = any(each.source is Check.NAME and each.certain for each in violations_of(gone, before.cluster))
        removal.at_risk += [] if never_existed else at_risk


def _is_taken_over_first(copy: Object, pruner: Kustomization, change: ClusterChange) -> bool:
    """Flux deletes only what still carries the owner's labels, and a Kustomization applies before it prunes."""
    earlier = change.before.owners.get(pruner.id, pruner)

    def waits(owner: Kustomization) -> bool:
        # `dependsOn` waits for the same revision only if both read the same source.
        return owner.source == copy.owner.source and copy.owner.id in dependencies_of(owner)

    return holder_of(copy) == pruner.id or (waits(pruner) and waits(earlier))


@once_for_each
def _in_new_clusters(change: ClusterChange) -> set[object]:
    others = cluster_changes(change.after.fleet, change.before.fleet).values()
    return {each.reference for other in others if other.is_new for each in other.after.cluster.objects}
