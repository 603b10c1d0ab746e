"""An object that has violations, the plain finding for one, and the search for wrong indentation that explains it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.misindents import MOST_SEARCHES, document_at, misindent_in_object
from bot.core.fixes.shared_edits import edited_document
from bot.core.flux.objects import Object
from bot.core.flux.variables.unknown import unknown_if_variable
from bot.core.kube.schemas.structure import structural_violations
from bot.core.kube.schemas.traverse import described, fields_of
from bot.core.kube.violation import ErrorType, Violation
from bot.core.memo import grouped
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding, Place
from bot.core.rules.shared.identity import stable_field
from bot.core.source.document import Document
from bot.core.source.keys import pairs
from bot.core.source.location import Location
from bot.core.source.nodes import Node, Scalar, descendants, to_data
from bot.core.source.values import Data, Field, dotted, last_key, map_scalars


class InvalidObject(FieldEditor, frozen=True, eq=False, kw_only=True, dict=True):
    violations: list[Violation]
    """The violations of its schema."""
    searches: Iterator[int] = msgspec.field(default_factory=count)
    """Counts the searches for wrong indentation."""

    def beside(self, violation: Violation) -> list[Violation]:
        """Those in the same mapping, this one included."""
        return self._by_parent.get(violation.field[:-1], [])

    @cached_property
    def lacking(self) -> dict[str, list[tuple[Field, bool]]]:
        """By a field's name, the mappings that declare it and do not have it, each with whether it is absent itself."""
        found: dict[str, list[tuple[Field, bool]]] = defaultdict(list)
        unknown = {each.field[-1] for each in self.violations if each.type is ErrorType.UNKNOWN_FIELD}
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
        return grouped(self.violations, lambda each: each.field[:-1])


class Cause(Struct, frozen=True):
    """One mistake, and the violations of the schema that it accounts for."""

    finding: Finding
    violations: tuple[Violation, ...]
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
        outcome=_silent_outcome(violation, rendered) if violation.is_dropped else None,
        flux_says=violation.flux_says,
        notes=(violation.remark,) if violation.remark and violation.remark != doubt else (),
        help=violation.advice or _advice(violation),
        doubts=(doubt,) if doubt else (),
    )


def _silent_outcome(violation: Violation, rendered: Object) -> Message:
    if violation.type is ErrorType.UNKNOWN_FIELD:
        return msg("Flux will silently drop {} from {}", last_key(violation.field), rendered.title)
    if lost := next((each for each in ("labels", "annotations") if each in violation.field), None):
        return msg("Flux will silently drop all the {} of {}", lost, rendered.title)
    return msg("Flux will silently skip {}", rendered.title)


def _advice(violation: Violation) -> Message:
    """For when there is no fix."""
    name = last_key(violation.lacks or violation.field)
    match violation.type:
        case ErrorType.UNKNOWN_FIELD:
            return msg("correct the spelling or the indentation of {}, or remove it", name)
        case ErrorType.REQUIRED:
            return msg("add {}", name)
        case ErrorType.DUPLICATE:
            return msg("change or remove one of the two")
        case ErrorType.FORBIDDEN:
            return msg("remove {}", name)
        case ErrorType.TOO_LONG:
            return msg("shorten it, or keep the content elsewhere")
        case ErrorType.BROKEN_RULE:
            return msg("change the fields that this rule names")
    return msg("rename this key") if violation.is_about_key else msg("correct the value of {}", name)


def indentation_cause(invalid: InvalidObject, violation: Violation) -> Cause | None:
    """Wrong indentation or a lost parent key, in YAML that still parses."""
    place = invalid.written(violation.field) if next(invalid.searches) < MOST_SEARCHES else None
    document = place and _document_of(place)
    if not (place and document and document.root and invalid.schema):
        return None
    file, root = place.file, document.root
    # A missing field may have been indented into a mapping that takes anything, such as `values`.
    elsewhere = [pair.key.start for pair in pairs(root) if pair.name == violation.field[-1]]
    near = elsewhere if violation.type is ErrorType.REQUIRED else [place.key_span.start]
    repair = misindent_in_object(file, document, near, invalid.schema, invalid.fleet) if near else None
    if repair is None:
        return None
    repaired, line_of = edited_document(file.text, document, repair.edits)
    cured = {_kind_of(each) for each in _violations(invalid, root) - _violations(invalid, repaired)}
    if repaired is None or _kind_of(violation) not in cured:
        return None
    effects = [each for each in invalid.violations if each is not violation and _kind_of(each) in cured]
    # The items of a list that a patch has reordered can be told apart only by where they are written.
    placed = ((each, other) for each in effects if (other := invalid.written(each.field)))
    inside = range(document.start, document.end + 1)
    effects = [each for each, other in placed if other.file.path == file.path and other.node.start in inside]
    first = file.text.line_of(min(edit.start for edit in repair.edits))
    moved = (pair for pair in pairs(repaired) if line_of(pair.key.start) == first)
    moved_to = next(((*pair.field, pair.name) for pair in moved if pair.name is not None), ())
    finding = replace(
        finding_for(violation, invalid.rendered, msg("{} in {}", repair.what, invalid.rendered.title), repair.span),
        help=msg("check the indentation here, and that no parent key is missing above it"),
        fixes=lambda: tuple(fix for it in repair.fixes for fix in invalid.fix(it.title, *it.edits, safe=it.safe)),
    )
    if len(moved_to) > 1 and not repair.is_lost_key:
        finding = replace(finding, label=msg("{} belongs under {}", str(moved_to[-1]), dotted(moved_to[:-1])))
    return Cause(finding, (violation, *effects), (_data(root), _data(repaired)), moved_to)


def _document_of(place: Location) -> Document | None:
    """For a patch inside a string, that patch."""
    start, documents = place.key_span.start, place.file.blob.documents
    while (document := document_at(documents, start)) and document.root:
        texts = (node for node in descendants(document.root) if isinstance(node, Scalar) and node.style == "|")
        holder = next((node for node in texts if node.start < start < node.end), None)
        if holder is None:
            return document
        documents = Location(place.file, holder).embedded()
    return None


def _data(root: Node | None) -> Any:
    return map_scalars(to_data(root), unknown_if_variable)


def _violations(invalid: InvalidObject, root: Node | None) -> set[Violation]:
    return (
        set(structural_violations(invalid.schema, data))
        if invalid.schema and isinstance(data := _data(root), dict)
        else set()
    )


def _kind_of(violation: Violation) -> tuple[ErrorType | str, ...]:
    """Without list positions, which differ between a patch and the object."""
    return violation.type, *(step for step in violation.field if isinstance(step, str))
