"""Finds the line of the head that takes an object away, or that makes a chart render something else."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from bot.core.flux.build.layout import PATCH_FIELDS
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Kustomization, MadeObject, Object, Reference
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, msg
from bot.core.model.change import ClusterChange, Pair
from bot.core.model.side import inputs_of
from bot.core.rules.changes.support.removals import Removal
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.source.alignment import line_diff
from bot.core.source.location import Location
from bot.core.source.removed_lines import RemovedLines, removed_at
from bot.core.source.text import Span
from bot.core.source.tree import File, Tree
from bot.core.source.values import Field, leaves, value_at

_ABOUT_STORAGE = re.compile(r"persist|storage|volume|pvc|crd|enabled", re.IGNORECASE)
_DELETES = re.compile(r"""\$patch["']?: *["']?delete""")


class ChangedLine(NamedTuple):
    span: Span
    label: Message | None = None
    removed: RemovedLines | None = None
    """If the cause is a deletion. `span` is then what is left: the line above, or the path that built a file."""

    def warning(self, message: Message, owner: Kustomization, subject: Object, **details: Any) -> Finding:
        """`details` are more fields of the finding."""
        details |= {"label": self.label, "removed": self.removed}
        return Finding(Consequence.MISTAKE, message, self.span, owner, subject.id, **details)


def line_of_removal(removal: Removal, change: ClusterChange) -> ChangedLine:
    gone, owner, locate = removal.object, removal.owner, change.after.fleet.locate
    if renamed := removal.newcomers.renamed_from(gone):
        part = "name" if renamed.name != gone.name else "namespace"
        span = span_of(locate.field(renamed, ("metadata", part)), renamed)
        return ChangedLine(span, msg("it was {}", getattr(gone, part)))
    if isinstance(gone, MadeObject) and (maker := change.later(gone.maker)):
        whole = ChangedLine(span_of(locate.origin(maker), maker), msg("this no longer makes {}", gone.title))
        return _edited_field(gone.maker, maker, change) or whole
    for name in ("path", "sourceRef"):
        if owner.spec.get(name) != gone.owner.spec.get(name):
            return _in_spec(owner, gone.owner, name, change)
    if owner.external and owner.external.source and (earlier := gone.owner.external) and earlier.source:
        return _edited_field(earlier.source, owner.external.source, change) or _in_build(owner, gone, change)
    for place in _places_that_include(gone, change):
        is_read = owner.built and place.file.path in owner.built.layout.files
        if is_read and (cut := _edit_that_removes(place, change.after.fleet.tree)):
            return cut
    return _in_build(owner, gone, change)


def _in_spec(owner: Kustomization, earlier: Kustomization, name: str, change: ClusterChange) -> ChangedLine:
    """An edited field of a Flux Kustomization, which may be gone, or have lost an item."""
    line = ChangedLine(span_of(change.after.fleet.locate.spec(owner, ("spec", name)), owner))
    was, now = earlier.spec.get(name), owner.spec.get(name)
    if isinstance(was, list) and isinstance(now, list):
        lost: list[Field] = [(at,) for at, item in enumerate(was) if item not in now and len(now) < len(was)]
    else:
        lost = [()] if now is None else []
    places = (change.before.fleet.locate.spec(earlier, ("spec", name, *each)) for each in lost)
    return line._replace(removed=_removed(next(places, None), change))


def _in_build(owner: Kustomization, gone: Object, change: ClusterChange) -> ChangedLine:
    """For a loss that no entry accounts for: a file is deleted from a scanned directory, or a patch deletes it."""
    earlier, path = gone.owner, span_of(change.after.fleet.locate.spec(owner, ("spec", "path")), owner)
    if (removed := removed_object(gone, change)) and removed.is_whole_file:
        return ChangedLine(path, removed=removed)
    for name in ("components", "patches"):
        if owner.spec.get(name) != earlier.spec.get(name):
            return _in_spec(owner, earlier, name, change)
    if span := _deleting_patch(owner, gone):
        return ChangedLine(span, msg("this patch deletes {}", gone.title))
    was = earlier.built.layout.files if earlier.built else {}
    for layer in owner.built.layout.layers.values() if owner.built else ():
        old = was.get(layer.file.path) if layer.file else None
        if layer.file and old and old.blob.digest != layer.file.blob.digest:
            for edit in line_diff(old, layer.file, str.strip).edits:
                cut = None if edit.new else removed_at(old, edit.old.start + 1, change.after.fleet.tree)
                return ChangedLine(_at_edit(layer.file, edit.new), removed=cut)
    return ChangedLine(path, msg("what Flux builds from here no longer has {}", gone.title), removed)


def _deleting_patch(owner: Kustomization, gone: Object) -> Span | None:
    """The entry of a new patch, or the edit to the file of an old one. One that names the object is the likeliest."""
    if not (owner.built and gone.owner.built):
        return None
    layout, earlier, found = owner.built.layout, gone.owner.built.layout, []
    known = [(step.directory, step.value) for step in earlier.steps if step.field in PATCH_FIELDS]
    for step in (each for each in layout.steps if each.field in PATCH_FIELDS):
        files = [layout.artifact.files[name] for name in step.reads]
        text = " ".join([str(step.value), *(each.text.chars for each in files)])
        if not (step.location and gone.kind in text and _DELETES.search(text)):
            continue
        if (step.directory, step.value) not in known:
            line = step.location.line
            found.append((gone.name in text, _at_edit(step.location.file, range(line - 1, line))))
        for file in (each for each in files if each.path in earlier.files):
            for added in (edit.new for edit in line_diff(earlier.files[file.path], file, str.strip).edits):
                lines = file.text.lines
                naming = (at for at in added if gone.name in lines[at] or _DELETES.search(lines[at]))
                found += [(gone.name in lines[at], _at_edit(file, added, at - added.start)) for at in naming]
    return max(found, key=lambda each: each[0])[1] if found else None


def line_of_field(old: Object, new: Object, field: Field, change: ClusterChange) -> ChangedLine:
    """Where the new value is written. For a chart's object, the value or the version that brings it."""
    if isinstance(old, ChartObject) and isinstance(new, ChartObject):
        return line_of_release(old.maker, new.maker, change, new.source_of(field), value_at(new.data, *field))
    return _in_manifest(old, new, field, change)


def _in_manifest(old: Object, new: Object, field: Field, change: ClusterChange) -> ChangedLine:
    span = span_of(change.after.fleet.locate.field(new, field), new)
    return ChangedLine(span, removed=removed_field(old, new, field, change))


def removed_field(old: Object, new: Object, field: Field, change: ClusterChange) -> RemovedLines | None:
    """The lines that wrote a field which the object no longer has."""
    is_gone = value_at(new.data, *field) is None and value_at(old.data, *field) is not None
    return _removed(change.before.fleet.locate.written(old, field), change) if is_gone else None


def removed_object(gone: Object, change: ClusterChange) -> RemovedLines | None:
    """The object's own lines or, if they stay, the entry that listed them."""
    return next(filter(None, (_removed(each, change) for each in _places_that_include(gone, change))), None)


def _removed(place: Location | None, change: ClusterChange) -> RemovedLines | None:
    return removed_at(place.file, place.line, change.after.fleet.tree) if place else None


def line_of_release(
    old: Object, new: Object, change: ClusterChange, suspect: Field = (), value: Any = None
) -> ChangedLine:
    """Of the edits to a HelmRelease and to what it names, the likeliest: `suspect`, `value`, or a version."""
    pairs = [(old, new), *filter(None, map(_edited_by_reference(change).get, inputs_of(new)))]
    edits = [(was, now, field) for was, now in pairs for field in _edited_fields(was, now)]

    def rank(edit: tuple[Object, Object, Field]) -> tuple[bool, ...]:
        _, now, field = edit
        is_version = "values" not in field and bool({"version", "ref", "chartRef"}.intersection(field))
        is_about_storage = any(_ABOUT_STORAGE.search(str(step)) for step in field)
        writes_it = value is not None and value_at(now.data, *field) == value
        return field == suspect, writes_it, value is None and is_about_storage, is_version, "values" in field

    if not edits:
        return ChangedLine(span_of(change.after.fleet.locate.written(new, ("spec", "chart")), new))
    return _at_field(*max(edits, key=rank), change)


@once_for_each
def _edited_by_reference(change: ClusterChange) -> dict[Reference, Pair]:
    return {new.reference: (old, new) for old, new in change.edited}


def _edited_fields(old: Object, new: Object) -> list[Field]:
    was, now = ({field: value for field, value in leaves(each.data) if field[0] != "metadata"} for each in (old, new))
    return [field for field in now | was if was.get(field) != now.get(field)]


def _edited_field(old: Object, new: Object, change: ClusterChange) -> ChangedLine | None:
    return next((_at_field(old, new, field, change) for field in _edited_fields(old, new)), None)


def _at_field(old: Object, new: Object, field: Field, change: ClusterChange) -> ChangedLine:
    if value_at(new.data, *field) is None:
        place = change.before.fleet.locate.written(old, field)
        if place and (cut := _edit_that_removes(place, change.after.fleet.tree)):
            return cut
    return _in_manifest(old, new, field, change)


def _places_that_include(gone: Object, change: ClusterChange) -> Iterator[Location]:
    """In the base: the object's name, the entry that lists its file, the entry that lists that directory, and so on."""
    if origin := change.before.fleet.locate.origin(gone):
        yield origin.nearest(("metadata", "name"))
        yield origin.nearest(("kind",))
    entering = grouped(gone.built.layout.steps, lambda step: step.enters)
    steps = [step for step in gone.built.layout.steps if gone.printed.origin in step.reads]
    while steps:
        yield from (step.location for step in steps if step.location)
        steps = [above for step in steps for above in entering.pop(step.directory, ())]


def _edit_that_removes(place: Location, tree: Tree) -> ChangedLine | None:
    """The edit that takes out a line of the base. None if the head still has the line, or lacks the file."""
    file = tree.files.get(place.file.path)
    block = line_diff(place.file, file, str.strip).around_old(place.line - 1) if file else None
    if not file or not block or block.is_equal:
        return None
    span = _at_edit(file, block.new, place.line - 1 - block.old.start)
    old, new = place.file.text.content_of(place.line).strip(), file.text.chars[span.start : span.end]
    if block.new and new.startswith("#") and old in new:
        return ChangedLine(span, msg("this is now a comment"))
    return ChangedLine(span, removed=removed_at(place.file, place.line, tree))


def _at_edit(file: File, added: range, offset: int = 0) -> Span:
    """An edit that only takes lines out stands at the line above them."""
    line = max(1, min(added.start + 1 + offset, added.stop))
    end = file.text.end_of(line)
    return Span(file.path, end - len(file.text.content_of(line).lstrip()), end)
