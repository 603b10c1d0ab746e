"""A Crossplane Composition is for a kind that no CompositeResourceDefinition defines.

Crossplane accepts it and never selects it. A definition may also come from a package, so this is reported only where a
definition of the same API group is in the repository and has no Composition.

Bad:

    # apps/definition.yaml
    apiVersion: apiextensions.crossplane.io/v2
    kind: CompositeResourceDefinition
    metadata: {name: buckets.example.com}
    spec:
      group: example.com
      names: {kind: Bucket, plural: buckets}

    # apps/composition.yaml
    apiVersion: apiextensions.crossplane.io/v1
    kind: Composition
    metadata: {name: bucket}
    spec:
      compositeTypeRef: {apiVersion: example.com/v1, kind: XBucket}  # <- warning

Good:

    @@ apps/composition.yaml
    -  compositeTypeRef: {apiVersion: example.com/v1, kind: XBucket}
    +  compositeTypeRef: {apiVersion: example.com/v1, kind: Bucket}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object, shown
from bot.core.memo import grouped
from bot.core.message import listing, msg
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule

_CROSSPLANE = "apiextensions.crossplane.io"
_TYPE = ("spec", "compositeTypeRef")


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    inventory = inventory_of(cluster)
    compositions = inventory.of_kind(_CROSSPLANE, "Composition")
    definitions = inventory.of_kind(_CROSSPLANE, "CompositeResourceDefinition")
    defined = {(shown(each.data, "spec", "group"), shown(each.data, "spec", "names", "kind")) for each in definitions}
    uncomposed = grouped(sorted(defined.difference(map(_type_of, compositions))), lambda each: each[0])
    for composition in filter(is_applied_here, compositions):
        group, kind = _type_of(composition)
        others = [other for _, other in uncomposed.get(group, ())]
        if (group, kind) in defined or not others or not all(map(str.isalnum, (kind, *others))):
            continue
        yield Finding(
            Consequence.MISTAKE,
            msg(
                "{} is for the kind {}, which no CompositeResourceDefinition of {} defines",
                composition.title,
                kind,
                group,
            ),
            at_field(composition, (*_TYPE, "kind"), fleet),
            composition.owner,
            composition.id,
            kind,
            outcome=msg("{} will never be used", composition.title),
            flux_says="no compatible Compositions found",
            notes=(msg("no Composition is for {}", listing(others)),),
            help=msg("correct the kind; the field is immutable, so a Composition that exists needs a new name too"),
        )


def _type_of(composition: Object) -> tuple[str, str]:
    return shown(composition.data, *_TYPE, "apiVersion").rpartition("/")[0], shown(composition.data, *_TYPE, "kind")


RULE = Rule("unmatched-composition", msg("Crossplane selects a Composition by the kind that it is for."), cluster=check)
