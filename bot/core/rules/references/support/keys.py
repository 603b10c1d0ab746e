"""References whose ConfigMap or Secret is in view, and lacks the key that they read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import set_field
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object
from bot.core.message import Message, listing, msg
from bot.core.model.inventory import inventory_of
from bot.core.model.key import ObjectKey
from bot.core.rules.finding import Finding, at_field
from bot.core.rules.references.support.refs import ObjectRef, refs_of
from bot.core.source.tree import YAML_SUFFIXES
from bot.core.source.values import Field, mapping_at, value_at
from bot.core.suggest import Speller


def missing_keys(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    inventory = inventory_of(cluster)
    keys_of = cache(inventory.keys_of)
    shared: dict[tuple[ObjectKey, str], list[tuple[ObjectRef, Field]]] = {}
    for ref in refs_of(cluster).required:
        if not (ref.row.key or ref.row.default_key) or not (source := inventory.source_of(ref.target)):
            continue
        for field, key in ref.keys:
            is_binary = key in mapping_at(source.data, "binaryData")
            # Only a volume is given the keys of `binaryData`.
            is_unreadable = is_binary and ("valuesFrom" in field or "configMapKeyRef" in field)
            if not is_unreadable and (is_binary or key in mapping_at(source.data, "data")):
                continue
            if (keys := keys_of(ref.target)) is not None and (is_unreadable or key not in keys):
                shared.setdefault((ref.target, key), []).append((ref, field))
    for (target, key), readers in shared.items():
        source = inventory.source_of(target)
        assert source
        yield from _findings(readers, key, sorted(keys_of(target) or ()), source, fleet)


def _findings(
    readers: list[tuple[ObjectRef, Field]], key: str, keys: list[str], source: Object, fleet: Fleet
) -> Iterator[Finding]:
    """A finding for each reader of the key. They have one cause, so all are placed at the first reader."""
    first, field = readers[0]
    is_values, is_made = "valuesFrom" in field, source.kind != first.target.kind
    holder = msg("{} {}", Message((first.target.kind,)), first.target.name) if is_made else source.title
    speller = Speller(keys)
    near = speller.mistyped_as(key) or (
        [each for each in keys if each.endswith(YAML_SUFFIXES)] if is_values else speller.reworded_as(key)
    )

    def fixes() -> tuple[Fix, ...]:
        edits = [set_field(ref.user, at, near[0], fleet) for ref, at in readers]
        return fix_of(
            msg("write {}", f"valuesKey: {near[0]}" if is_values else near[0]),
            *edits,
            changes=[ref.user for ref, _ in readers],
        )

    message = msg("{} reads the key {} of {}, which has no such key", first.user_title, key, holder)
    note = (
        msg("{} gives it the keys {}", source.title, listing(keys))
        if is_made
        else msg("its keys are {}", listing(keys))
    )
    advice = msg("name the key with {}", "valuesKey") if is_values else msg("add the key, or correct its name")
    if key in keys:
        message = msg("{} cannot read the key {} of {}, which is in {}", first.user_title, key, holder, "binaryData")
        note = msg("a generator puts a file there if it is not UTF-8, and this field reads only {}", "data")
        advice = msg("save the file as UTF-8")
    users = {ref.user: ref for ref, _ in readers}
    others = dict.fromkeys(each.title for each in users if each is not first.user)
    place = cache(at_field(first.user, field if value_at(first.user.data, *field) else first.field, fleet))
    can_fix = len(near) == 1 and key not in keys and all(ref.row.key for ref, _ in readers)
    for ref in users.values():
        finding = ref.finding(
            message,
            place,
            field=f"{ref.target}/{key}",
            flux_says=f"{ref.flux_says} with key '{key}': key not found" if is_values else "",
            notes=(note, *([msg("also read by {}", listing(others))] if others else [])),
            help=advice,
        )
        yield replace(finding, fixes=cache(fixes) if can_fix else ()).doubted(None if is_made else _doubt(ref, source))


def _doubt(ref: ObjectRef, holder: Object) -> Message | None:
    if isinstance(holder, ChartObject) and not ref.is_chosen_by_author:
        return msg("a job or a controller of the chart may add the key")
    annotations = mapping_at(holder.data, "metadata", "annotations")
    external = [name for name in annotations if "/" in name and not re.search(r"(fluxcd|kubernetes)\.io/", name)]
    return msg("the controller behind {} may add keys", external[0]) if external else None
