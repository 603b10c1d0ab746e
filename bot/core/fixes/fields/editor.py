"""Reads an object's fields beside its schema, finds where they are written, and wraps edits of them as fixes."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from bot.core.fixes.fix import Fix, fix_of
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Schema
from bot.core.kube.schemas.shape import Shape
from bot.core.kube.schemas.walk import shape_at, walk
from bot.core.message import Message
from bot.core.model.inventory import inventory_of
from bot.core.rules.shared.edits import moved_into, rewrite
from bot.core.rules.shared.mentions import mentions_of
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.values import Field, value_at


class FieldEditor(Struct, frozen=True, eq=False):
    rendered: Object
    cluster: Cluster
    fleet: Fleet
    schema: Schema | None = None

    def value(self, field: Field) -> Any:
        return value_at(self.rendered.data, *field)

    def shape(self, field: Field) -> Shape | None:
        return shape_at(self.schema.shape, field) if self.schema else None

    def would_fit(self, field: Field, value: Any) -> bool:
        """Violations deeper inside the value do not count, since they would have findings of their own."""
        shape = self.shape(field)
        return shape is not None and not any(each.field == field for each in walk(shape, value, field))

    def written(self, field: Field) -> Location | None:
        return self.fleet.locate.written(self.rendered, field)

    def entry(self, field: Field) -> Location | None:
        """Where the field stands under its own key, which it does not in a JSON patch."""
        place = self.written(field)
        return place if place and place.key and place.key.text == field[-1] else None

    def patch_path(self, field: Field) -> Location | None:
        """The `path` of the JSON patch operation that wrote the field."""
        place = self.written(field)
        operation = place.parent if place and place.key and place.key.text == "value" else None
        path = operation.child("path") if operation and operation.child("op") else None
        return path if path and path.scalar and path.scalar.text == _pointer(field) else None

    def with_patch_path(self, field: Field, meant: Field) -> Edit | None:
        return rewrite(self.patch_path(field), _pointer(field), _pointer(meant))

    def moved(self, fields: list[Field], parent: Field) -> list[Edit]:
        """Moves the fields into the mapping `parent`, and writes that too if it is absent."""
        is_absent = self.value(parent) is None
        target = self.written(parent[:-1] if is_absent else parent)
        entries = [entry for field in fields if (entry := self.entry(field))]
        if len(entries) < len(fields) or target is None:
            return []
        return moved_into(entries, target, parent[-1] if is_absent else None)

    def fix(self, title: Message, *edits: Edit | None, safe: bool = False) -> tuple[Fix, ...]:
        return fix_of(title, *edits, safe=safe, changes=self._changed_with_it()) if edits and all(edits) else ()

    def _changed_with_it(self) -> list[Object]:
        rendered = self.rendered
        # The text may stand in the Flux Kustomization of an ancestor.
        above = [
            each.declaration
            for each in rendered.owner.lineage()
            if isinstance(each.declaration, Object) and (each.spec.get("patches") or each.spec.get("commonMetadata"))
        ]
        # A Flux Kustomization's settings shape all that it applies, and a generated name follows the contents.
        below = inventory_of(self.cluster).below(rendered) if rendered.is_flux_kustomization else []
        users = mentions_of(rendered, self.cluster) if rendered.printed.generated_in else []
        return [rendered, *above, *below, *(mention.by for mention in users)]


def _pointer(field: Field) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in field)
