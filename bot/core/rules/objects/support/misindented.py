"""Explains violations by wrong indentation or a lost parent key, in YAML that still parses."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from bot.core.flux.variables.unknown import unknown_if_variable
from bot.core.kube.schemas.fit import misfits
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import msg
from bot.core.rules.objects.support.invalid_object import Cause, InvalidObject, finding_for
from bot.core.rules.shared.edits import edited_document
from bot.core.rules.shared.slips import document_at, slip_in_object
from bot.core.source.document import Document
from bot.core.source.keys import pairs
from bot.core.source.location import Location
from bot.core.source.nodes import Node, Scalar, descendants, to_data
from bot.core.source.values import dotted, map_scalars

_MOST_SEARCHES = 8
"""In one object, as each takes a while."""


class IndentationSearch:
    def __init__(self, invalid: InvalidObject) -> None:
        self._invalid, self._searches = invalid, 0

    def cause_of(self, misfit: Violation) -> Cause | None:
        self._searches += 1
        return _cause_of(self._invalid, misfit) if self._searches <= _MOST_SEARCHES else None


def _cause_of(invalid: InvalidObject, misfit: Violation) -> Cause | None:
    place = invalid.written(misfit.field)
    document = place and _document_of(place)
    if not (place and document and document.root):
        return None
    file, root = place.file, document.root
    # A missing field may have been indented into a mapping that takes anything, such as `values`.
    elsewhere = [pair.key.start for pair in pairs(root) if pair.name == misfit.field[-1]]
    near = elsewhere if misfit.type is ErrorType.REQUIRED else [place.key_span.start]
    repair = slip_in_object(file, document, near, invalid.catalog, invalid.fleet) if near else None
    if repair is None:
        return None
    repaired, line_of = edited_document(file.text, document, repair.edits)
    cured = {_kind_of(each) for each in _misfits(invalid, root) - _misfits(invalid, repaired)}
    if repaired is None or _kind_of(misfit) not in cured:
        return None
    effects = [each for each in invalid.misfits if each is not misfit and _kind_of(each) in cured]
    # The items of a list that a patch has reordered can be told apart only by where they are written.
    effects = [each for each in effects if _is_within(invalid.written(each.field), place, document)]
    first = file.text.line_of(min(edit.start for edit in repair.edits))
    moved = (pair for pair in pairs(repaired) if line_of(pair.key.start) == first)
    moved_to = next(((*pair.field, pair.name) for pair in moved if pair.name is not None), ())
    finding = replace(
        finding_for(misfit, invalid.rendered, msg("{} in {}", repair.what, invalid.rendered.title), repair.span),
        fixes=lambda: tuple(fix for it in repair.fixes for fix in invalid.fix(it.title, *it.edits, safe=it.safe)),
    )
    if len(moved_to) > 1 and not repair.is_lost_key:
        finding = replace(finding, label=msg("{} belongs under {}", str(moved_to[-1]), dotted(moved_to[:-1])))
    return Cause(finding, (misfit, *effects), (_data(root), _data(repaired)), moved_to)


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


def _misfits(invalid: InvalidObject, root: Node | None) -> set[Violation]:
    return set(misfits(invalid.schema, data)) if invalid.schema and isinstance(data := _data(root), dict) else set()


def _kind_of(misfit: Violation) -> tuple[ErrorType | str, ...]:
    """Without list positions, which differ between a patch and the object."""
    return misfit.type, *(step for step in misfit.field if isinstance(step, str))


def _is_within(other: Location | None, place: Location, document: Document) -> bool:
    return (
        other is not None and other.file.path == place.file.path and document.start <= other.node.start <= document.end
    )
