"""An object that does not fit its schema, and the ways from each misfit to its line."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Catalog, Schema
from bot.core.kube.schemas.shape import Shape
from bot.core.kube.schemas.walk import shape_at, walk
from bot.core.kube.violation import Check, ErrorType, Violation
from bot.core.message import Message
from bot.core.rules.finding import Consequence, Finding, Fix, fix_of, span_of
from bot.core.rules.schema.support.target import apis_for
from bot.core.rules.shared.identity import stable_field
from bot.core.rules.shared.violations import violations_of
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.values import Data, Field, value_at


class Case(Struct, frozen=True):
    rendered: Object
    cluster: Cluster
    fleet: Fleet
    catalog: Catalog
    schema: Schema
    misfits: list[Violation]

    @classmethod
    def of(cls, rendered: Object, cluster: Cluster, fleet: Fleet) -> Case | None:
        apis = apis_for(rendered, cluster)
        if (schema := apis.catalog.schema(rendered.api_version, rendered.kind)) is None:
            return None
        found = [each for each in violations_of(rendered, cluster) if each.source is Check.SCHEMA]
        return cls(rendered, cluster, fleet, apis.catalog, schema, found) if found else None

    def value(self, field: Field) -> Any:
        return value_at(self.rendered.data, *field)

    def shape(self, field: Field) -> Shape | None:
        return shape_at(self.schema.shape, field)

    def would_fit(self, field: Field, value: Any) -> bool:
        """Faults deeper inside the value do not count: it may have others of its own."""
        shape = self.shape(field)
        found = walk(shape, value, field) if shape else ()
        return shape is not None and not any(each.field == field for each in found)

    def written(self, field: Field) -> Location | None:
        return self.fleet.locate.written(self.rendered, field)

    def entry(self, field: Field) -> Location | None:
        """Where the field stands under its own key, which it does not in a JSON patch's `path`."""
        place = self.written(field)
        return place if place and place.key and place.key.text == field[-1] else None

    def place(self, misfit: Violation) -> Location | None:
        if misfit.type is ErrorType.BROKEN_RULE:
            named = [(*misfit.field, name) for name in misfit.allowed if self.value((*misfit.field, name)) is not None]
            return self.written(named[-1] if named else misfit.field)
        is_about_value = misfit.type in (ErrorType.WRONG_TYPE, ErrorType.INVALID)
        return self.fleet.locate.field(self.rendered, misfit.field) if is_about_value else self.written(misfit.field)

    def finding(self, misfit: Violation, message: Message) -> Finding:
        rendered = self.rendered
        return Finding(
            Consequence.FAILURE if misfit.certain else Consequence.MISTAKE,
            message,
            span_of(self.place(misfit), rendered),
            rendered.owner,
            rendered.id,
            stable_field(rendered.data, misfit.field),
            flux_says=misfit.flux_says,
            notes=(misfit.remark,) if misfit.remark else (),
        )

    def fix(self, title: Message, *edits: Edit | None, safe: bool = False) -> tuple[Fix, ...]:
        rendered, is_parent = self.rendered, self.rendered.is_flux_kustomization
        # The fault may be in an ancestor's patch, and a Flux Kustomization's settings shape all that it applies.
        above = [each.declaration for each in rendered.owner.lineage() if each.spec.get("patches")]
        below = [
            each
            for each in (self.cluster.objects if is_parent else ())
            if any(owner.declaration is rendered for owner in each.owner.lineage())
        ]
        changes = [each for each in (rendered, *above, *below) if isinstance(each, Object)]
        return fix_of(title, *edits, safe=safe, changes=changes, adds_objects=is_parent)


class Cause(Struct, frozen=True):
    finding: Finding
    misfits: tuple[Violation, ...]
    """The one that it stands at, and then those that follow from it."""
    change: tuple[Data, Data] | None = None
    """The object or its document, as it is and as it was meant, if that can be told."""
    landing: Field = ()
    """Where the first line of a slip belongs."""
