"""Which objects may hold data, and what goes with each when it is deleted."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import is_helm_release
from bot.core.flux.objects import FLUX_KUSTOMIZE, MadeObject, Object, shown
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import owner_id
from bot.core.model.pruning import why_exempt, why_it_orphans
from bot.core.model.side import Side, parent_of
from bot.core.source.values import leaves, list_at, text_at, value_at

CLAIM = ("", "PersistentVolumeClaim")
MOST_NAMED = 12

_DEFINITIONS = ("CustomResourceDefinition", "CompositeResourceDefinition")
_STORE = re.compile(
    r"(Database|DB|Bucket|Volume|Disk|Snapshot|File[Ss]ystem|ObjectStore|BlockPool|Topic|Queue|Table|Stream"
    r"|VirtualMachine|StorageAccount)(Instance|Cluster|Claim)?$"
)
_ENGINE = re.compile(
    r"postgres|cnpg|sql|mariadb|percona|mongo|redis|valkey|dragonfly|kafka|rabbitmq|elasticsearch|opensearch|cassandra"
    r"|k8ssandra|scylla|clickhouse|cockroach|couchbase|etcd|minio|min\.io|ceph|\brds\b|elasticache|innodb",
    re.IGNORECASE,
)
_SERVER = re.compile(r"(Cluster|Instance|Server|Tenant|Installation|Datacenter|Replication|Failover|Community|Pool)$")
_STORAGE_KEY = re.compile(r"volumeClaimTemplates?|(persistent)?VolumeClaimSpec|storageClass(Name)?|persistence", re.I)
# These only say how to make, copy or reach a volume.
_HELPER = re.compile(r"(Class|Policy|Template|Config|Configuration|Schedule|Source|Destination|Restore|Set|Runner)$")


class DataAtRisk(Struct, frozen=True):
    object: Object
    words: Message
    """Its name, and what is lost with it."""


def deleted_with(rendered: Object, side: Side) -> Iterator[DataAtRisk]:
    """The data that is lost when this object is deleted: its own, or that of the objects which it applied."""
    children = applied_by(rendered, side)
    if children is None and not rendered.is_flux_kustomization and not is_helm_release(rendered):
        yield from [DataAtRisk(rendered, words)] if (words := data_in(rendered, side)) else []
    elif why_it_orphans(rendered):
        return
    elif children is not None:
        yield from (risk for each in children if not why_exempt(each) for risk in deleted_with(each, side))
    elif is_helm_release(rendered):
        yield from uninstalled_with(rendered, side)
    else:
        yield DataAtRisk(rendered, msg("{} (with all that it deployed, which preflux could not see)", rendered.title))


def applied_by(rendered: Object, side: Side) -> list[Object] | None:
    """The objects of a ResourceSet, or of a Flux Kustomization that was built. None for anything else."""
    if rendered.is_flux_kustomization and (child := side.owners.get(owner_id(rendered))):
        return [each for each in side.held_by(child.id) if each is not rendered and child.declaration is rendered]
    if rendered.group == OPERATOR:
        return [each for each in side.held_by(rendered.id) if parent_of(each) is rendered]
    return None


def uninstalled_with(release: Object, side: Side) -> Iterator[DataAtRisk]:
    if (objects := side.chart_objects(release)) is None:
        yield DataAtRisk(release, msg("{} (preflux could not render its chart, which may have volumes)", release.title))
    yield from deleted_by_helm(objects or (), side)


def deleted_by_helm(objects: Iterable[Object], side: Side) -> Iterator[DataAtRisk]:
    for each in objects:
        is_stateless = each.kind == "StatefulSet" and not list_at(each.data, "spec", "volumeClaimTemplates")
        yield from () if why_exempt(each) or is_stateless else deleted_with(each, side)


def data_in(rendered: Object, side: Side) -> Message | None:
    """None if nothing suggests that it holds data."""
    kind, title, data = (rendered.group, rendered.kind), rendered.title, rendered.data
    if kind == CLAIM:
        return None if _has_lasting_volume(rendered, side) else _claim(rendered)
    if kind == ("", "PersistentVolume"):
        return title if text_at(data, "spec", "persistentVolumeReclaimPolicy") == "Delete" else None
    if kind == ("", "Namespace"):
        inside = [each for each in _by_namespace(side).get(rendered.name, ()) if _is_store(each, side)]
        among = msg(", such as {}", listing((each.title for each in inside), 3)) if inside else msg("")
        return msg("{} (with all that is in it{})", title, among)
    if kind == ("apps", "StatefulSet"):
        if not list_at(data, "spec", "volumeClaimTemplates"):
            return title
        if text_at(data, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
            return msg("{} (with its volume claims)", title)
        return msg("{} (its volume claims stay, but only a StatefulSet of the same name finds them again)", title)
    if rendered.kind in _DEFINITIONS:
        return msg("{} (with every {} in the cluster)", title, shown(data, "spec", "names", "kind"))
    return title if _is_custom_store(rendered, side) else None


def how_to_keep(removed: Sequence[Object]) -> Message:
    """What stops Flux deleting these objects, with the file of each."""
    edits = []
    for edit, objects in grouped(removed, _protection).items():
        by_file = grouped(objects, source_file_of).items()
        places = (msg("{} in {}", listing(each.title for each in its), path) for path, its in by_file)
        edits.append(msg("{} {}", edit, listing(places, MOST_NAMED)))
    return in_two_steps(listing(edits))


def in_two_steps(edit: Message) -> Message:
    """Flux and Helm read what protects an object from the cluster, so it must get there before the deletion."""
    return msg("first merge a separate pull request that {}; merge this one once Flux has applied that", edit)


def _protection(removed: Object) -> Message:
    if removed.is_flux_kustomization:
        has_policy = value_at(removed.data, "spec", "deletionPolicy")
        return msg("sets {} on", "spec.deletionPolicy: Orphan" if has_policy else "spec.prune: false")
    prefix = OPERATOR if isinstance(removed, MadeObject) else FLUX_KUSTOMIZE
    return msg("adds the annotation {} to", f"{prefix}/prune: disabled")


def _claim(rendered: Object) -> Message:
    size = value_at(rendered.data, "spec", "resources", "requests", "storage")
    held = msg("the data on its volume of {}", size) if isinstance(size, str) else msg("the data on its volume")
    return msg("{} ({})", rendered.title, held)


def _has_lasting_volume(claim: Object, side: Side) -> bool:
    """It is bound to a volume that is written in Git, and whose data outlives it."""
    return not _retained(side).isdisjoint([text_at(claim.data, "spec", "volumeName"), (claim.namespace, claim.name)])


@once_for_each
def _retained(side: Side) -> set[object]:
    """The name of each retained volume, and the namespace and name of the claim that it is reserved for."""
    found = set[object]()
    for each in side.inventory.of_kind("", "PersistentVolume"):
        if text_at(each.data, "spec", "persistentVolumeReclaimPolicy") in ("", "Retain"):
            found |= {each.name, tuple(shown(each.data, "spec", "claimRef", part) for part in ("namespace", "name"))}
    return found


@once_for_each
def _by_namespace(side: Side) -> dict[str, list[Object]]:
    return grouped(side.inventory.objects, lambda each: each.namespace)


@once_for_each
def _composed_kinds(side: Side) -> set[tuple[str, str]]:
    """What the cluster's Crossplane definitions compose is infrastructure."""
    specs = (each.data.get("spec") for each in side.cluster.objects if each.kind == "CompositeResourceDefinition")
    return {(text_at(spec, "group"), text_at(spec, key, "kind")) for spec in specs for key in ("names", "claimNames")}


def _is_store(rendered: Object, side: Side) -> bool:
    return rendered.kind in ("PersistentVolumeClaim", "StatefulSet") or _is_custom_store(rendered, side)


def _is_custom_store(rendered: Object, side: Side) -> bool:
    """No schema says which kinds hold data, so this goes by names."""
    group, kind, spec = rendered.group, rendered.kind, rendered.data.get("spec")
    if "." not in group or group.endswith((".fluxcd.io", OPERATOR)) or _HELPER.search(kind):
        return False
    if text_at(spec, "deletionPolicy") == "Orphan" or text_at(spec, "databaseReclaimPolicy") == "retain":
        return False
    engine = _ENGINE.search(kind)
    if _STORE.search(kind) or (engine and len(kind) - engine.end() <= 2):
        return True
    if _SERVER.search(kind) and (engine or _ENGINE.search(group)):
        return True
    for field, _ in leaves(spec):
        if any(_STORAGE_KEY.fullmatch(str(step)) for step in field) or field[-2:] == ("storage", "size"):
            return True
    return (group, kind) in _composed_kinds(side)
