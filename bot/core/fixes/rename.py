"""Renames an object and every reference to it. The patches that name it must change too, or they stop applying."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec import Struct

from bot.core.fixes.fix import Fix, fix_of
from bot.core.flux.build.layout import PATCH_FIELDS, Step
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Kustomization, Object
from bot.core.kube.schemas.catalog import Scope
from bot.core.kube.validation.names import NAME
from bot.core.message import msg
from bot.core.model.mentions import Mention, mentions_of
from bot.core.source.edits import Edit
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import to_data
from bot.core.source.values import Field, leaves, text_at, value_at
from bot.core.source.yaml_edits import replace_within

_SELECTORS = {"target", "source", "select", "objref"}


class Renaming(Struct, frozen=True, eq=False, dict=True):
    target: Object
    clean: Callable[[str], str]
    """It is applied to each text that the name is made of, so that prefixes and hashes stay out of the fix."""
    cluster: Cluster
    fleet: Fleet

    @cached_property
    def mentions(self) -> list[Mention]:
        target, found = self.target, mentions_of(self.target, self.cluster)
        is_global = self.cluster.catalog.scope(target.api_version, target.kind) is Scope.CLUSTER or not target.namespace
        return [each for each in found if is_global or each.namespace in (target.namespace, "")]

    def place_of(self, rendered: Object, field: Field) -> Location | None:
        return self.fleet.locate.field(rendered, field, lambda text: self.clean(text) != text)

    def fixes(self) -> tuple[Fix, ...]:
        target, fleet = self.target, self.fleet
        places = [self.place_of(target, NAME), *(self.place_of(each.by, each.field) for each in self.mentions)]
        if places[0] and (written := places[0].scalar):
            places += [*names_in_patches(target, written.text, fleet), *names_in_selectors(target, written.text, fleet)]
        title = msg("rename it to {}", self.clean(target.stable_name))
        if places[1:]:
            title = msg("{}, also where it is referred to", title)
        edits = (cleaned(place, self.clean) for place in places)
        return fix_of(title, *edits, changes=[target, *(each.by for each in self.mentions)])


def cleaned(place: Location | None, clean: Callable[[str], str]) -> Edit | None:
    if place is None or place.scalar is None:
        return None
    old = place.scalar.text
    # Variables stay as they are, and so does the key of a generator's `key=value`.
    parts = re.split(r"(\$\{[^}]*\}|^\w+=)", old)
    new = "".join(part if position % 2 else clean(part) for position, part in enumerate(parts))
    return replace_within(place.file, place.scalar, old, new) if new != old else None


def documents_of_patch(owner: Kustomization, step: Step, fleet: Fleet) -> list[Location]:
    assert owner.built
    if step.reads:
        return [root for name in step.reads for root in roots_of(owner.built.layout.artifact.files[name])]
    text = fleet.locate.step(owner, step, ("patch",))
    return list(roots_of(text.file, text.embedded())) if text else []


def names_in_patches(rendered: Object, name: str, fleet: Fleet) -> Iterator[Location]:
    """The `metadata.name` of each patch that has no `target` and is for this object, written as `name`."""
    for step in rendered.built.steps:
        if step.field in PATCH_FIELDS and not value_at(step.value, "target"):
            for root in documents_of_patch(rendered.owner, step, fleet):
                data = to_data(root.node)
                if (text_at(data, "kind"), text_at(data, "metadata", "name")) == (rendered.kind, name):
                    yield root.nearest(("metadata", "name"))


def names_in_selectors(rendered: Object, name: str, fleet: Fleet) -> Iterator[Location | None]:
    for step in rendered.built.steps:
        for field, value in leaves(step.value):
            is_in_selector = step.field == "replicas" or not _SELECTORS.isdisjoint(field[-2:-1])
            is_name = is_in_selector and field[-1:] == ("name",) and value == name
            if is_name and text_at(step.value, *field[:-1], "kind") in ("", rendered.kind):
                yield fleet.locate.step(rendered.owner, step, field)
