"""Renames an object, and every reference to it."""

from __future__ import annotations

import re
from collections.abc import Callable

from msgspec import Struct

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Scope
from bot.core.message import msg
from bot.core.rules.finding import Fix, fix_of
from bot.core.rules.shared.mentions import mentions_of
from bot.core.rules.shared.patches import names_in_patches, names_in_selectors
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.yaml_edits import replace_within


class Renaming(Struct, frozen=True):
    fixes: tuple[Fix, ...]
    references: tuple[Span, ...]


def rename(target: Object, clean: Callable[[str], str], cluster: Cluster, fleet: Fleet) -> Renaming:
    """`clean` is applied to the texts that the name is made of, so that prefixes and hashes stay out of the fix."""
    is_global = cluster.catalog.scope(target.api_version, target.kind) is Scope.CLUSTER or not target.namespace
    mentions = [each for each in mentions_of(target, cluster) if is_global or each.namespace in (target.namespace, "")]
    fields = [(target, ("metadata", "name")), *((mention.by, mention.field) for mention in mentions)]
    places = [fleet.locate.field(rendered, field, lambda text: clean(text) != text) for rendered, field in fields]
    references = tuple(place.span for place in places[1:] if place)
    if places[0] and (written := places[0].scalar):
        places += [*names_in_patches(target, written.text, fleet), *names_in_selectors(target, written.text, fleet)]
    title = msg("rename it to {}", clean(target.stable_name))
    if places[1:]:
        title = msg("{}, also where it is referred to", title)
    edits = (cleaned(place, clean) for place in places)
    return Renaming(fix_of(title, *edits, changes=[rendered for rendered, _ in fields]), references)


def cleaned(place: Location | None, clean: Callable[[str], str]) -> Edit | None:
    if place is None or place.scalar is None:
        return None
    old = place.scalar.text
    # Variables stay as they are, and so does the key of a generator's `key=value`.
    new = "".join(
        part if position % 2 else clean(part) for position, part in enumerate(re.split(r"(\$\{[^}]*\}|^\w+=)", old))
    )
    return replace_within(place.file, place.scalar, old, new) if new != old else None
