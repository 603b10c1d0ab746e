"""An object that has violations, and the plain finding for each of them."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from msgspec import Struct

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.walk import described, fields_of
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import Message
from bot.core.rules.finding import Consequence, Finding, Place
from bot.core.rules.shared.identity import stable_field
from bot.core.source.values import Data, Field


class InvalidObject(FieldEditor, frozen=True, eq=False, kw_only=True, dict=True):
    catalog: Catalog
    misfits: list[Violation]
    """The violations of its schema."""

    def beside(self, misfit: Violation) -> list[Violation]:
        """Those in the same mapping, this one included."""
        return self._by_parent[misfit.field[:-1]]

    @cached_property
    def lacking(self) -> dict[str, list[tuple[Field, bool]]]:
        """By a field's name, the mappings that declare it and do not have it, each with whether it is absent itself."""
        found: dict[str, list[tuple[Field, bool]]] = defaultdict(list)
        unknown = {each.field[-1] for each in self.misfits if each.type is ErrorType.UNKNOWN_FIELD}
        for shape, value, field in described(self.schema.shape, self.rendered.data) if self.schema else ():
            if isinstance(value, dict) and field[:1] != ("status",):
                for key, child in fields_of(shape, not field).items():
                    if key in unknown and key not in value:
                        found[key].append((field, False))
                    for name in child.fields if key != "status" and value.get(key) is None else ():
                        if name in unknown:
                            found[name].append(((*field, key), True))
        return found

    @cached_property
    def _by_parent(self) -> dict[Field, list[Violation]]:
        found: dict[Field, list[Violation]] = defaultdict(list)
        for each in self.misfits:
            found[each.field[:-1]].append(each)
        return found


class Cause(Struct, frozen=True):
    """One mistake, and the violations of the schema that it accounts for."""

    finding: Finding
    misfits: tuple[Violation, ...]
    """The one that the finding stands at, and then those that follow from it."""
    change: tuple[Data, Data] | None = None
    """The object or its document, as it is and as it was meant, if that can be told."""
    moved_to: Field = ()
    """For wrong indentation, where the first such line belongs."""


def finding_for(violation: Violation, rendered: Object, message: Message, place: Place) -> Finding:
    doubt = None if violation.is_dropped else violation.doubt
    return Finding(
        Consequence.MISTAKE if violation.is_dropped else Consequence.FAILURE,
        message,
        place,
        rendered.owner,
        rendered.id,
        stable_field(rendered.data, violation.field),
        flux_says=violation.flux_says,
        notes=(violation.remark,) if violation.remark and violation.remark != doubt else (),
        doubts=(doubt,) if doubt else (),
    )
