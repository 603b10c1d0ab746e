"""Variables that only the Kustomization which needs them would apply."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.references.support.census import census_of
from bot.core.rules.references.support.links import Role


def late_variables(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    census = census_of(cluster)
    for link in census.links:
        if link.slot.role is not Role.DATA or not (holder := census.rendered(link.target)):
            continue
        # Whoever applied the root by hand usually applied its variables too.
        is_own = any(each.declaration is link.by and not each.is_root for each in holder.owner.lineage())
        if is_own and sum(each.reference == link.target for each in cluster.objects) == 1:
            yield Finding(
                Consequence.MISTAKE,
                msg("{} reads variables from {}, which only it applies", link.by.title, holder.title),
                span_of(fleet.locate.field(link.by, link.field), link.by),
                link.by.owner,
                link.by.id,
                str(link.target),
                flux_says=link.flux_says,
                notes=(msg("Flux reads them before it applies anything, so this works only where it exists already"),),
                help=msg("move it to a Kustomization that comes before this one"),
            )
