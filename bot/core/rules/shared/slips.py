"""Offers the indentation search's repairs as fixes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from bot.core.flux.build.layout import PATCH_FIELDS
from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.build.shape import misfit_fields
from bot.core.flux.objects import Object
from bot.core.flux.variables.unknown import unknown_if_variable
from bot.core.prose import Prose, say
from bot.core.rules.rule import MOST_LINES_MARKED, Fix
from bot.core.schemas.catalog import Catalog
from bot.core.schemas.fit import misfits
from bot.core.schemas.misfit import Fault
from bot.core.source.document import Document
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.tree import File
from bot.core.source.values import Field, map_scalars, text_at, value_at

_Judge = Callable[[Any], Collection[Field]]
"""Gives the fields that do not fit in a document's data."""


class Slip(Struct, frozen=True):
    span: Span
    """The lines that the best repair moves."""
    lines: Prose
    """Those lines in words, with a verb: "these 4 lines are"."""
    fixes: tuple[Fix, ...]


def slip_in_broken(broken: BrokenDocument, near: Sequence[int], catalog: Catalog) -> Slip | None:
    is_patch = broken.step is not None and broken.step.field in PATCH_FIELDS
    judge = misfit_fields if broken.step is None else partial(_misfit_fields, catalog, is_patch)
    return _slip(broken.file, broken.document, near, judge)


def slip_in_object(
    rendered: Object, file: File, document: Document, near: Sequence[int], catalog: Catalog
) -> Slip | None:
    return _slip(file, document, near, partial(_misfit_fields, catalog, False), frozenset([rendered]))


def slip_in_kustomization(place: Location) -> Slip | None:
    return _slip_near(place, misfit_fields)


def slip_in_manifest(place: Location, catalog: Catalog, required: Sequence[Field]) -> Slip | None:
    """For a manifest that parses but lacks one of `required`."""

    def judge(data: Any) -> list[Field]:
        return _misfit_fields(catalog, False, data) + [field for field in required if not value_at(data, *field)]

    return _slip_near(place, judge)


def _slip_near(place: Location, judge: _Judge) -> Slip | None:
    start = place.key_span.start
    document = next((each for each in place.file.blob.documents if each.start <= start < each.end), None)
    return _slip(place.file, document, [start], judge) if document else None


def _misfit_fields(catalog: Catalog, is_patch: bool, data: Any) -> list[Field]:
    schema = catalog.schema(text_at(data, "apiVersion"), text_at(data, "kind"))
    found = misfits(schema, map_scalars(data, unknown_if_variable)) if schema else []
    telling = (Fault.UNKNOWN_FIELD, Fault.WRONG_TYPE, *([] if is_patch else [Fault.MISSING_FIELD]))
    return [each.field for each in found if each.fault in telling]


def _slip(
    file: File, document: Document, near: Sequence[int], judge: _Judge, changes: frozenset[Object] = frozenset()
) -> Slip | None:
    from bot.core.rules.indentation.search import repairs  # slow to import, and most runs have nothing to repair

    if not (found := repairs(file, document, near, judge)):
        return None
    text, moved = file.text, found[0].lines
    first, last = moved[0], max(line for line in moved if line - moved[0] < MOST_LINES_MARKED)
    start = text.end_of(first) - len(text.content_of(first).lstrip())
    lines = say("this line is") if len(moved) == 1 else say("{} lines are", len(moved))
    fixes = [Fix(say("correct the indentation"), each.edits, each.only_reading, changes) for each in found]
    return Slip(Span(file.path, start, text.end_of(last)), lines, (*fixes,))
