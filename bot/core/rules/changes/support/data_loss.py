"""Which objects may hold data, and what goes with each when it is deleted."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from bot.core.flux.objects import FLUX_KUSTOMIZE, MadeObject, Object, shown
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.message import Message, listing, msg
from bot.core.model.change import Side
from bot.core.model.flux_objects import is_release, is_suspended, owner_id
from bot.core.source.values import leaves, list_at, text_at, value_at

CLAIM = ("", "PersistentVolumeClaim")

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


def stakes_of(rendered: Object, side: Side) -> Iterator[DataAtRisk]:
    """All that may hold data, of what goes when this object is deleted."""
    if rendered.is_flux_kustomization:
        yield from _of_kustomization(rendered, side)
    elif is_release(rendered):
        if not is_suspended(rendered):
            yield from stakes_of_uninstall(rendered, side)
    elif words := data_in(rendered, side):
        yield DataAtRisk(rendered, words)
    elif rendered.group == OPERATOR and not is_paused(rendered):
        for made in side.held_by(rendered.id):
            yield from stakes_of(made, side) if is_prunable(made) else ()


def stakes_of_uninstall(release: Object, side: Side) -> Iterator[DataAtRisk]:
    if (charted := side.charted(release)) is None:
        yield DataAtRisk(release, msg("{} (its chart was not rendered, so it may have volumes)", release.title))
    for each in (charted or {}).values():
        yield from stakes_in_chart(each, side)


def stakes_in_chart(rendered: Object, side: Side) -> Iterator[DataAtRisk]:
    is_kept = text_at(rendered.data, "metadata", "annotations", "helm.sh/resource-policy").strip().lower() == "keep"
    is_stateless = rendered.kind == "StatefulSet" and not list_at(rendered.data, "spec", "volumeClaimTemplates")
    if not (is_kept or is_stateless) and (words := data_in(rendered, side)):
        yield DataAtRisk(rendered, words)


def data_in(rendered: Object, side: Side) -> Message | None:
    """None if nothing suggests that it holds data."""
    kind, title, data = (rendered.group, rendered.kind), rendered.title, rendered.data
    if kind == CLAIM:
        return None if _has_lasting_volume(rendered, side) else _claim(rendered)
    if kind == ("", "PersistentVolume"):
        return title if text_at(data, "spec", "persistentVolumeReclaimPolicy") == "Delete" else None
    if kind == ("", "Namespace"):
        inside = [
            each
            for each in side.cluster.objects_with_charts()
            if each.namespace == rendered.name and _is_store(each, side)
        ]
        among = msg(", such as {}", listing((each.title for each in inside), 3)) if inside else msg("")
        return msg("{} (with all that is in it{})", title, among)
    if kind == ("apps", "StatefulSet"):
        if not list_at(data, "spec", "volumeClaimTemplates"):
            return title
        if text_at(data, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
            return msg("{} (with its volume claims)", title)
        return msg("{} (its volume claims stay, but only one of the same name finds them again)", title)
    if rendered.kind in _DEFINITIONS:
        return msg("{} (with every {} in the cluster)", title, shown(data, "spec", "names", "kind"))
    return title if _is_custom_store(rendered, side) else None


def is_prunable(rendered: Object) -> bool:
    """Flux reads these switches from the live object, so they count only in the base."""
    return rendered.is_applied and "disabled" not in rendered.switch("prune")


def how_to_keep(removed: Sequence[Object]) -> Message:
    first = msg("first merge a change of its own that")
    if all(each.is_flux_kustomization for each in removed):
        has_policy = any(value_at(each.data, "spec", "deletionPolicy") for each in removed)
        setting = "deletionPolicy: Orphan" if has_policy else "prune: false"
        return msg("to keep what a removed Kustomization applied, {} gives it {}", first, setting)
    prefix = OPERATOR if isinstance(removed[0], MadeObject) else FLUX_KUSTOMIZE
    return msg("to keep an object, {} annotates it with {}", first, f"{prefix}/prune: disabled")


def is_paused(resource_set: Object) -> bool:
    return text_at(resource_set.data, "metadata", "annotations", f"{OPERATOR}/reconcile").lower() == "disabled"


def deletes_its_objects(declaration: Object) -> bool:
    """Whether a Flux Kustomization does, when it is deleted."""
    policy = value_at(declaration.data, "spec", "deletionPolicy") or "MirrorPrune"
    prunes = bool(value_at(declaration.data, "spec", "prune"))
    return not is_suspended(declaration) and (prunes if policy == "MirrorPrune" else policy != "Orphan")


def _of_kustomization(declaration: Object, side: Side) -> Iterator[DataAtRisk]:
    child = side.owners.get(owner_id(declaration))
    if not deletes_its_objects(declaration) or (child and child.declaration is not declaration):
        return
    if child is None:
        yield DataAtRisk(declaration, msg("{} (with all that it applied, which was not seen)", declaration.title))
    for each in side.held_by(owner_id(declaration)):
        yield from stakes_of(each, side) if each is not declaration and is_prunable(each) else ()


def _claim(rendered: Object) -> Message:
    size = value_at(rendered.data, "spec", "resources", "requests", "storage")
    held = msg("the data on its volume of {}", size) if isinstance(size, str) else msg("the data on its volume")
    return msg("{} ({})", rendered.title, held)


def _has_lasting_volume(claim: Object, side: Side) -> bool:
    """It is bound to a volume that is written in Git, and whose data outlives it."""
    name = text_at(claim.data, "spec", "volumeName")
    return any(
        text_at(each.data, "spec", "persistentVolumeReclaimPolicy") in ("", "Retain")
        for each in side.cluster.objects_with_charts()
        if each.kind == "PersistentVolume"
        if each.name == name
        or [shown(each.data, "spec", "claimRef", part) for part in ("namespace", "name")]
        == [claim.namespace, claim.name]
    )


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
    # What a Crossplane definition of this cluster composes is infrastructure.
    return any(
        text_at(each.data, "spec", "group") == group
        and kind in (text_at(each.data, "spec", names, "kind") for names in ("names", "claimNames"))
        for each in side.cluster.objects
        if each.kind == "CompositeResourceDefinition"
    )
