"""An object that a ResourceSet makes, and the way back from it to the template."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from bot.core.flux.build.result import Printed
from bot.core.flux.objects import LINE, MadeObject, Object, Reference, common_metadata_field, label_and_annotation
from bot.core.flux.resource_sets.dialect import copied_input
from bot.core.flux.resource_sets.inputs import InputSet
from bot.core.source.location import Location
from bot.core.source.values import Field, mapping_at, text_at, value_at

OPERATOR = "fluxcd.controlplane.io"


class SetMember(MadeObject, frozen=True, eq=False, kw_only=True, dict=True):
    template: Field
    """Of the maker: an item of `resources`, or a `resourcesTemplate`."""
    inputs: InputSet
    output: Location
    """What the template gave for it."""
    template_lines: tuple[int, ...]
    """For each line of the output, the line of the template that gave it."""

    @cached_property
    def printed(self) -> Printed:
        # The maker's text tells whether variables, which may be a Secret's, went into it.
        text = self.output.file.text.chars[self.output.node.start : self.output.node.end]
        return Printed(text + "\n# ${}" * ("${" in self.maker.printed.text), self.data, self.maker.printed.origin, "")

    @property
    def is_substituted(self) -> bool:
        return False

    @property
    def is_from_text(self) -> bool:
        return self.template[-1] == "resourcesTemplate"

    @property
    def copied_from(self) -> Reference | None:
        """The object whose data the operator gives it."""
        namespace, _, name = operator_switch(self, "copyFrom").partition("/")
        return Reference(self.kind, namespace, name) if name else None

    def templates(self) -> Iterator[tuple[Field, str]]:
        """None, since variables were substituted in the ResourceSet."""
        return iter(())

    def switch(self, name: str) -> set[str]:
        """The operator has two of kustomize-controller's switches, under its own name, and heeds no other."""
        values = label_and_annotation(self.data, f"{OPERATOR}/{name}") if name in ("prune", "force") else ()
        return {"", *map(str.lower, values)}

    def source_of(self, field: Field) -> Field:
        if common := common_metadata_field(mapping_at(self.maker.data, "spec"), field):
            return common
        if not self.is_from_text:
            return (*self.template, *field)
        return (*self.template, LINE, self.template_lines[self.output.nearest(field).line - 1])

    def set_by(self, field: Field) -> tuple[Object, Field]:
        """The input, where the template only copies one into the field."""
        value = value_at(self.data, *field)
        action = re.fullmatch("<<(.*)>>", text_at(self.maker.data, *self.template, *field))
        copied = copied_input(action[1]) if action else ()
        is_copy = copied in self.inputs.written and text_at(value) and value == value_at(self.inputs.values, *copied)
        return self.inputs.written[copied] if is_copy else super().set_by(field)


def operator_switch(rendered: Object, name: str) -> str:
    return text_at(rendered.data, "metadata", "annotations", f"{OPERATOR}/{name}")


def makers_of(rendered: Object) -> Iterator[Object]:
    """The ResourceSet that makes it, the one that makes that, and so on."""
    while isinstance(rendered, SetMember):
        yield (rendered := rendered.maker)
