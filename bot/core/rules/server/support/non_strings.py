"""An object's own labels and annotations that are not strings, in kinds that have no schema to say so."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.validation.metadata import non_strings
from bot.core.kube.validation.part import Part
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, fix_of, span_of
from bot.core.source.values import dotted
from bot.core.source.yaml_edits import quote


def non_string_findings(holder: str, rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    """`holder` is "labels" or "annotations"."""
    values = non_strings(Part(rendered.data)["metadata"][holder])
    if not values or cluster.catalog.schema(rendered.api_version, rendered.kind):
        return
    is_dropped = holder == "labels" or bool(rendered.owner.spec.get("commonMetadata"))
    for value in values:
        place = fleet.locate.field(rendered, value.field)
        edit = quote(place.file, place.node) if place else None
        yield Finding(
            Consequence.MISTAKE if is_dropped else Consequence.FAILURE,
            msg("{} of {} must be a string", dotted(value.field), rendered.title),
            span_of(place, rendered),
            rendered.owner,
            rendered.id,
            "/".join(map(str, value.field)),
            flux_says="" if is_dropped else f".{dotted(value.field)}: expected string",
            notes=(msg("Flux drops all of the object's {} without a word", holder),) if is_dropped else (),
            fixes=fix_of(msg("put it in quotes"), edit, safe=True, changes=[rendered]),
        )
