"""Faults in a reference to a ConfigMap or Secret that exists: it lacks the key that is read, or comes too late."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object, shown
from bot.core.flux.variables.writers import may_gain_keys, writers_in
from bot.core.kube.schemas.spelling import Speller
from bot.core.message import listing, msg
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.finding import Consequence, Finding, Fix, at_field, fix_of
from bot.core.rules.references.support.refs import ObjectRef, refs_of
from bot.core.rules.shared.edits import set_field
from bot.core.source.tree import YAML_SUFFIXES
from bot.core.source.values import mapping_at, value_at


def wanted_key(ref: ObjectRef) -> str:
    """The key that an entry of `valuesFrom` reads. Empty for other references, or if it is not known."""
    if ref.field[:2] != ("spec", "valuesFrom"):
        return ""
    key = shown(ref.user.data, *ref.beside("valuesKey")) or "values.yaml"
    return "" if "$" in key or key.startswith("ENC[") else key


def held_keys(holder: Object) -> list[str]:
    return sorted({key for section in ("data", "stringData", "binaryData") for key in mapping_at(holder.data, section)})


def missing_keys(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    inventory = inventory_of(cluster)
    writers = cache(partial(writers_in, inventory.objects))
    for ref in refs_of(cluster).required:
        if not (key := wanted_key(ref)) or not (holder := inventory.get(ref.target)) or not is_applied_here(holder):
            continue
        keys, is_binary = held_keys(holder), key in mapping_at(holder.data, "binaryData")
        if (key in keys and not is_binary) or any("$" in each for each in keys) or may_gain_keys(holder, writers()):
            continue
        yield _missing_key(ref, key, holder, fleet)


def late_variables(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    """Variables that only the Kustomization which needs them would apply."""
    for ref in (each for each in refs_of(cluster).required if "substituteFrom" in each.field):
        holders = inventory_of(cluster).copies(ref.target)
        if len(holders) != 1 or holders[0].in_doubt:
            continue
        # Whoever applied the root by hand usually applied its variables too.
        if any(each.declaration is ref.user and not each.is_root for each in holders[0].owner.lineage()):
            yield Finding(
                Consequence.MISTAKE,
                msg("{} reads variables from {}, which only it applies", ref.user.title, holders[0].title),
                at_field(ref.user, ref.field, fleet),
                ref.user.owner,
                ref.user.id,
                str(ref.target),
                flux_says=ref.flux_says,
                notes=(msg("Flux reads them before it applies anything, so this works only where it exists already"),),
                help=msg("move it to a Kustomization that comes before this one"),
            )


def _missing_key(ref: ObjectRef, key: str, holder: Object, fleet: Fleet) -> Finding:
    user, field, keys = ref.user, ref.beside("valuesKey"), held_keys(holder)
    near = Speller(keys).mistyped_as(key) or [each for each in keys if each.endswith(YAML_SUFFIXES)]

    def fixes() -> tuple[Fix, ...]:
        return fix_of(msg("write {}", f"valuesKey: {near[0]}"), set_field(user, field, near[0], fleet), changes=[user])

    annotations = mapping_at(holder.data, "metadata", "annotations")
    foreign = [
        name for name in annotations if "/" in name and "fluxcd.io/" not in name and "kubernetes.io/" not in name
    ]
    finding = Finding(
        Consequence.NOT_READY,
        msg("{} reads the key {} of {}, which has no such key", user.title, key, holder.title),
        at_field(user, field if value_at(user.data, *field) else ref.field, fleet),
        user.owner,
        user.id,
        f"{ref.target}/{key}",
        outcome=msg("{} will never become ready", user.title),
        flux_says=f"{ref.flux_says} with key '{key}': key not found",
        notes=(msg("it has {}", listing(keys)),),
        help=msg("name the key with {}", "valuesKey"),
        fixes=fixes if len(near) == 1 else (),
    )
    if key in keys:
        finding = replace(
            finding,
            message=msg("{} cannot read the key {} of {}, which is in {}", user.title, key, holder.title, "binaryData"),
            notes=(msg("a generator puts a file there if it is not UTF-8, and Flux reads only {}", "data"),),
            help=msg("save the values as UTF-8"),
            fixes=(),
        )
    if isinstance(holder, ChartObject) and holder.asks_cluster:
        return finding.doubted(msg("its template looks at the live cluster, and may give other keys there"))
    return finding.doubted(msg("the controller behind {} may add keys", foreign[0]) if foreign else None)
