"""What leaves an inventory, and what Flux then does: delete it, or race another Kustomization for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct, field

from bot.core.flux.fleet import RefusedObject
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange, holder_of
from bot.core.model.flux_objects import dependencies_of, owner_id
from bot.core.rules.changes.support.data_loss import DataAtRisk, deletes_its_objects, is_paused, is_prunable, stakes_of
from bot.core.rules.objects import invalid_name
from bot.core.rules.references.support.blind_spots import blind_spots_of
from bot.core.rules.schema.support.target import apis_for


class Removal(Struct, eq=False):
    """An object of the base that its holder no longer has, and so prunes."""

    object: Object
    owner: Kustomization
    """The head's Kustomization that prunes it, or that applies the ResourceSet which does."""
    newcomers: list[Object]
    """What its holder gains."""
    stakes: list[DataAtRisk] = field(default_factory=list)
    """What may hold data, of all that is deleted with it for good."""
    moves: list[tuple[Object, Object]] = field(default_factory=list)
    """It or what is below it, and the copy that another holder applies in the head."""


def removals(change: ClusterChange) -> Iterator[Removal]:
    for holder, owner in _pruners(change):
        was = {change.before.key(each): each for each in change.before.held_by(holder)}
        now = {change.after.key(each): each for each in change.after.held_by(holder)}
        newcomers = [each for key, each in now.items() if key not in was]
        by_name = defaultdict(list)
        for each in newcomers:
            by_name["" if each.in_doubt or "${" in each.name else each.name].append(each)
        for gone in (each for key, each in was.items() if key not in now):
            alike = newcomers if "${" in gone.name else by_name[gone.name] + by_name[""]
            if not any(_may_be(gone, each, change) for each in alike):
                _follow(gone, removal := Removal(gone, owner, newcomers), change)
                yield removal


def is_seen_whole(owner: Kustomization, earlier: Kustomization, change: ClusterChange) -> bool:
    """Whether what the head's build lacks is really gone. A part that neither side shows hides nothing of the base."""
    if owner.built is None or earlier.built is None or owner.built.faults:
        return False
    faults = (each.fault for each in change.after.cluster.failures if each.owner is owner)
    if any(not isinstance(fault, RefusedObject) or fault.certain for fault in faults):
        return False
    unseen_before = {each.obstacle.entry for each in earlier.built.unseen}
    return all(each.obstacle.entry in unseen_before for each in owner.built.unseen)


def prunes(owner: Kustomization) -> bool:
    """One that is not in Git is taken to, as the one that `flux bootstrap` makes does."""
    return bool(owner.spec.get("prune", owner.is_root))


def caveats(removal: Removal, change: ClusterChange) -> Iterator[Message]:
    owner, before, after = removal.owner, change.before, change.after
    added = (each for key, copies in after.copies.items() if key not in before.copies for each in copies)
    if unseen := [each.title for each in added if each.is_flux_kustomization and owner_id(each) not in after.owners]:
        yield msg("{} is new and was not seen; if it applies the same objects, it may be in time", listing(unseen))
    if change.doubt:
        yield change.doubt
    if owner.is_tentative:
        yield msg("that is if the Flux Kustomization that applies this, which is kept elsewhere, has {}", "prune: true")
    elif owner.is_suspended:
        yield msg("Kustomization {} is suspended, so this happens once it is resumed", owner.id)
    elif not prunes(owner) and not isinstance(removal.object, MadeObject):
        yield msg("this change also turns {} off, but {} may run before it learns of that", "prune", owner.id)


def _pruners(change: ClusterChange) -> Iterator[tuple[str, Kustomization]]:
    for owner in change.after.owners.values():
        earlier = change.before.owners.get(owner.id)
        # A Kustomization gets the new revision and its own new spec apart, so either spec may be the one in force.
        if earlier and (prunes(owner) or prunes(earlier)) and is_seen_whole(owner, earlier, change):
            yield owner.id, owner
    # A ResourceSet is expanded whole, or not at all.
    for maker in (each for each in change.after.cluster.objects if each.group == OPERATOR and not each.in_doubt):
        if change.after.held_by(maker.id) and not is_paused(maker):
            yield maker.id, maker.owner


def _may_be(gone: Object, newcomer: Object, change: ClusterChange) -> bool:
    """Whether it is the same object, with another API group, a slip that stops the apply, or a name that is unknown."""
    names, namespaces = {gone.name, newcomer.name}, {gone.namespace, newcomer.namespace}
    is_named_so = len(names) == 1 or any("${" in name for name in names)
    is_placed_so = len(namespaces) == 1 or any("${" in name or not name for name in namespaces)
    if gone.kind == newcomer.kind:
        return newcomer.in_doubt or (is_named_so and is_placed_so)
    if not (is_named_so and is_placed_so):
        return False
    return bool(apis_for(newcomer, change.after.cluster).unserved(newcomer.api_version, newcomer.kind))


def _follow(gone: Object, removal: Removal, change: ClusterChange) -> None:
    before, after = change.before, change.after
    if gone.in_doubt or not is_prunable(gone):
        return
    if copies := after.copies.get(before.key(gone)):
        if not any(_is_taken_over_first(each, removal.owner, change) for each in copies):
            removal.moves.append((gone, copies[0]))
    elif _is_out_of_sight(gone, change):
        return
    elif gone.is_flux_kustomization and (child := before.owners.get(owner_id(gone))):
        if child.declaration is gone and deletes_its_objects(gone):
            for each in before.held_by(child.id):
                if each is not gone:
                    _follow(each, removal, change)
    elif gone.group == OPERATOR and not is_paused(gone):
        for each in before.held_by(gone.id):
            _follow(each, removal, change)
    elif (stakes := list(stakes_of(gone, before))) and not any(
        each.fails for each in invalid_name.check(gone, before.cluster, before.fleet)
    ):
        removal.stakes += stakes


def _is_taken_over_first(copy: Object, pruner: Kustomization, change: ClusterChange) -> bool:
    """Flux deletes only what still carries the owner's labels, and a Kustomization applies before it prunes."""
    earlier = change.before.owners.get(pruner.id, pruner)

    def waits(owner: Kustomization) -> bool:
        # Only with one source does it wait for the same revision.
        return owner.source == copy.owner.source and copy.owner.id in dependencies_of(owner)

    return holder_of(copy) == pruner.id or (waits(pruner) and waits(earlier))


def _is_out_of_sight(gone: Object, change: ClusterChange) -> bool:
    """It may have moved to a Kustomization that does not build, or to another of a repository's loose builds."""
    after = change.after
    if gone.owner.is_tentative and any(each.reference == gone.reference for each in _new_clusters_objects(change)):
        return True
    is_broken = bool({each.owner.id for each in after.cluster.failures} - blind_spots_of(change.before.cluster).broken)
    return is_broken and blind_spots_of(after.cluster).hides_in_tree(gone.reference, after.fleet.tree)


def _new_clusters_objects(change: ClusterChange) -> Iterator[Object]:
    known = {each.name for each in change.before.fleet.affected}
    return (each for each in change.after.fleet.affected_objects() if each.owner.cluster not in known)
