"""The key that `valuesFrom` reads in a ConfigMap or Secret that is in Git."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object, shown
from bot.core.flux.variables.writers import may_gain_keys, writers_in
from bot.core.message import listing, msg
from bot.core.model.flux_objects import is_release
from bot.core.rules.finding import Consequence, Finding, fix_of, span_of
from bot.core.rules.references.support.census import census_of, is_judged
from bot.core.rules.references.support.links import Link, Role
from bot.core.rules.references.support.spelling import Speller
from bot.core.rules.shared.edits import set_field
from bot.core.source.tree import YAML_SUFFIXES
from bot.core.source.values import mapping_at, value_at


def wanted_key(link: Link) -> str:
    """Empty if the reference reads no one key, or one that is not known."""
    if link.slot.role is not Role.DATA or not is_release(link.by):
        return ""
    key = shown(link.by.data, *link.beside("valuesKey")) or "values.yaml"
    return "" if "$" in key or key.startswith("ENC[") else key


def held_keys(holder: Object) -> list[str]:
    return sorted({key for section in ("data", "stringData", "binaryData") for key in mapping_at(holder.data, section)})


def missing_keys(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    census, writers = census_of(cluster), writers_in(cluster.objects_with_charts())
    for link in census.links:
        if not (key := wanted_key(link)) or not (holder := census.rendered(link.target)) or not is_judged(holder):
            continue
        keys, is_binary = held_keys(holder), key in mapping_at(holder.data, "binaryData")
        if (key in keys and not is_binary) or any("$" in each for each in keys) or may_gain_keys(holder, writers):
            continue
        near = Speller(keys).mistyped_as(key) or [each for each in keys if each.endswith(YAML_SUFFIXES)]
        field = link.beside("valuesKey")
        edit = set_field(link.by, field, near[0], fleet) if len(near) == 1 else None
        # A controller that an annotation calls for may add keys.
        is_certain = not mapping_at(holder.data, "metadata", "annotations").keys() - _own_annotations(holder)
        finding = Finding(
            Consequence.FAILURE
            if is_certain and not value_at(link.by.data, "spec", "suspend")
            else Consequence.MISTAKE,
            msg("{} reads the key {} of {}, which has no such key", link.by.title, key, holder.title),
            span_of(fleet.locate.field(link.by, field if value_at(link.by.data, *field) else link.field), link.by),
            link.by.owner,
            link.by.id,
            f"{link.target}/{key}",
            outcome=msg("{} will never become ready", link.by.title),
            flux_says=f"{link.flux_says} with key '{key}': key not found",
            notes=(msg("it has {}", listing(keys)),),
            help=msg("name the key with {}", "valuesKey"),
            fixes=fix_of(msg("write {}", f"valuesKey: {near[0]}"), edit, changes=[link.by]) if near else (),
        )
        yield _in_binary_data(finding, link, key, holder) if is_binary else finding


def _in_binary_data(finding: Finding, link: Link, key: str, holder: Object) -> Finding:
    return replace(
        finding,
        message=msg("{} cannot read the key {} of {}, which is in {}", link.by.title, key, holder.title, "binaryData"),
        notes=(msg("a generator puts a file there if it is not UTF-8, and Flux reads only {}", "data"),),
        help=msg("save the values as UTF-8"),
        fixes=(),
    )


def _own_annotations(holder: Object) -> set[str]:
    written = mapping_at(holder.data, "metadata", "annotations")
    return {key for key in written if "fluxcd.io/" in key or "kubernetes.io/" in key or "/" not in key}
