"""Misfits that come of wrong indentation or a lost parent key, in YAML that still parses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from bot.core.flux.variables.unknown import unknown_if_variable
from bot.core.kube.schemas.fit import misfits
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import msg
from bot.core.rules.schema.support.case import Case, Cause
from bot.core.rules.shared.slips import slip_in_object
from bot.core.source.document import Document, read_document
from bot.core.source.edits import apply_edits
from bot.core.source.keys import pairs
from bot.core.source.location import Location
from bot.core.source.nodes import Node, Scalar, descendants, to_data
from bot.core.source.text import Text
from bot.core.source.values import dotted, map_scalars

Search = Callable[[Violation], Cause | None]


def slip_of(case: Case, misfit: Violation) -> Cause | None:
    place = case.written(misfit.field)
    document = place and _document_of(place)
    if not (place and document and document.root):
        return None
    file, root = place.file, document.root
    # A missing field that slipped into an open mapping, such as `values`, is no misfit there.
    strayed = [pair.key.start for pair in pairs(root) if pair.name == misfit.field[-1]]
    near = strayed if misfit.type is ErrorType.REQUIRED else [place.key_span.start]
    slip = slip_in_object(case.rendered, file, document, near, case.catalog, case.fleet) if near else None
    if slip is None:
        return None
    edits = slip.edits
    text = Text(apply_edits(file.text.chars, edits))
    end = document.end + len(text.chars) - len(file.text.chars)
    mended = read_document(text.chars[document.start : end], document.start).root
    cured = {_sort_of(each) for each in _misfits(case, root) - _misfits(case, mended)}
    if mended is None or _sort_of(misfit) not in cured:
        return None
    effects = [each for each in case.misfits if each is not misfit and _sort_of(each) in cured]
    # Lists that a patch has reordered can be told apart only by where they are written.
    effects = [each for each in effects if _is_within(case.written(each.field), place, document)]
    finding = case.finding(misfit, msg("{} in {}", slip.what, case.rendered.title))
    first = min(file.text.line_of(edit.start) for edit in edits)
    landed = (pair for pair in pairs(mended) if text.line_of(pair.key.start) == first)
    home = next(((*pair.field, pair.name) for pair in landed if pair.name is not None), ())
    label = (
        msg("{} belongs under {}", str(home[-1]), dotted(home[:-1])) if len(home) > 1 and not slip.is_lost_key else None
    )
    fixes = tuple(fix for each in slip.fixes for fix in case.fix(each.title, *each.edits, safe=each.safe))
    finding = replace(finding, place=slip.span, label=label, fixes=fixes)
    return Cause(finding, (misfit, *effects), (_data(root), _data(mended)), home)


def _document_of(place: Location) -> Document | None:
    """For a patch inside a string, that patch."""
    start, documents = place.key_span.start, place.file.blob.documents
    while document := next((each for each in documents if each.root and each.start <= start < each.end), None):
        assert document.root
        texts = (node for node in descendants(document.root) if isinstance(node, Scalar) and node.style == "|")
        holder = next((node for node in texts if node.start < start < node.end), None)
        if holder is None:
            return document
        documents = Location(place.file, holder).embedded()
    return None


def _data(root: Node | None) -> Any:
    return map_scalars(to_data(root), unknown_if_variable)


def _misfits(case: Case, root: Node | None) -> set[Violation]:
    return set(misfits(case.schema, data)) if isinstance(data := _data(root), dict) else set()


def _sort_of(misfit: Violation) -> tuple[ErrorType | str, ...]:
    return misfit.type, *(step for step in misfit.field if isinstance(step, str))


def _is_within(other: Location | None, place: Location, document: Document) -> bool:
    return (
        other is not None and other.file.path == place.file.path and document.start <= other.node.start <= document.end
    )
