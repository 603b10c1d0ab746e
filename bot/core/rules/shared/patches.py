"""Where a build's patches name an object. They must change with it, or they stop applying."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.build.layout import PATCH_FIELDS, Step
from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Kustomization, Object
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import to_data
from bot.core.source.values import leaves, text_at, value_at

_SELECTORS = {"target", "source", "select", "objref"}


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
