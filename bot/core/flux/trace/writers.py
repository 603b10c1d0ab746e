"""Finds the steps that set a field. Each scalar that could be its source is altered in turn, and the build repeated."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.build.layout import GENERATOR_FIELDS, PATCH_FIELDS, PLUGIN_FIELDS, RESOURCE_FIELDS, Step
from bot.core.flux.build.result import Built
from bot.core.source.document import Document, read_documents
from bot.core.source.location import EMBEDDED
from bot.core.source.nodes import to_data
from bot.core.source.round_trip import as_json
from bot.core.source.scalars import Dialect, as_text
from bot.core.source.values import Field, leaves, value_at, with_value

MAX_TRIALS = 12

_JOINED = ("namePrefix", "nameSuffix", "images", "imageTags")
"""These give a part of a value."""
_SELECTORS = {"target", "source", "targets", "op", "options"}


class Writer(Struct, frozen=True, eq=False):
    step: Step
    file: str | None
    """The file of the step that holds the scalar. None if the step's own value does."""
    field: Field
    """In the step's value, or in the file's list of documents."""
    value: Any


def scalars_of(built: Built) -> list[Writer]:
    """Every scalar that could land in an object from outside the object's own document, the last step's first."""
    copies = any(step.field in ("replacements", "vars", "transformers") for step in built.steps)
    writers = []
    for step in reversed(built.steps):
        if step.field not in (*RESOURCE_FIELDS, "components"):
            writers += [Writer(step, None, field, value) for field, value in _scalars(step)]
        if step.field in PATCH_FIELDS or (copies and step.field in (*RESOURCE_FIELDS, "replacements")):
            for name in step.reads:
                documents = _data(built.layout.artifact.files[name].blob.documents)
                writers += [Writer(step, name, field, value) for field, value in leaves(documents)]
    return writers


def writers_of(kustomize: Kustomize, built: Built, scalars: list[Writer], position: int, field: Field) -> list[Writer]:
    """Those among `scalars` that move the field of the object at `position`."""
    data = built.printed[position].data
    value = value_at(data, *field)
    candidates = [writer for writer in scalars if _may_give(writer, value)]
    candidates.sort(
        key=lambda writer: writer.field[-1:] != field[-1:] and writer.step.field in RESOURCE_FIELDS + PATCH_FIELDS
    )
    found = []
    for writer in candidates[:MAX_TRIALS]:
        printed = kustomize.render(built.layout, *_altered(built, writer))
        if isinstance(printed, str) or len(printed) != len(built.printed):
            continue
        after = printed[position].data
        # Altering a list's key, or a name that a patch aims at, moves a field without having written it.
        if _skeleton(after, field) == _skeleton(data, field) and _shows(value_at(after, *field), writer.value, value):
            found.append(writer)
            if writer.step.field not in _JOINED:
                break
    return found


def _scalars(step: Step) -> Iterator[tuple[Field, Any]]:
    for field, value in leaves(step.staged if step.field in PLUGIN_FIELDS else step.value):
        if field[-1:] == ("patch",) or (step.field == "patchesStrategicMerge" and step.inline):
            documents = _data(read_documents(value)) if isinstance(value, str) else []
            yield from leaves(documents, (*field, EMBEDDED))
        elif not _SELECTORS.intersection(field[:1]):
            yield field, value


def _data(documents: tuple[Document, ...]) -> list[Any]:
    """A JSON patch, which is a list, is read as YAML 1.1."""
    roots = [document.root for document in documents if document.root]
    return [to_data(root, Dialect.YAML_1_1) if isinstance(data := to_data(root), list) else data for root in roots]


def _may_give(writer: Writer, value: Any) -> bool:
    if isinstance(writer.value, dict | list) or isinstance(value, dict | list):
        return False
    written, rendered = as_text(writer.value), as_text(value)
    if writer.step.field in _JOINED:
        return bool(written) and written in rendered and writer.field != ("name",)
    if writer.step.field in GENERATOR_FIELDS and writer.field[:1] == ("literals",):
        return written.partition("=")[2].strip("\"'") == rendered
    return written.rstrip() == rendered.rstrip()  # kustomize trims a patch, and so its last block


def _other(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    return value + 7919 if isinstance(value, int | float) else f"{as_text(value)}traced"


def _shows(after: Any, written: Any, before: Any) -> bool:
    if isinstance(written, int | float):
        return as_text(after) == as_text(_other(written))
    return after != before and "traced" in str(after)


def _altered(built: Built, writer: Writer) -> tuple[list[Step], dict[str, bytes]]:
    steps, contents, step = list(built.steps), dict(built.contents), writer.step
    if writer.file:
        documents = _data(built.layout.artifact.files[writer.file].blob.documents)
        contents[writer.file] = as_json(*with_value(documents, writer.field, _other(writer.value)))
    elif step.field in PLUGIN_FIELDS:
        steps[steps.index(step)] = replace(step, inline=as_json(*_put(step.staged, writer.field, writer.value)))
    elif step.inline:
        steps[steps.index(step)] = replace(step, inline=_put(step.value, writer.field, writer.value).encode())
    elif writer.field[:1] not in (("path",), ("files",), ("envs",), ("env",)) and not (step.reads and not writer.field):
        steps[steps.index(step)] = replace(step, staged=_put(step.staged, writer.field, writer.value))
    return steps, contents


def _put(data: Any, field: Field, old: Any) -> Any:
    if EMBEDDED not in field:
        return with_value(data, field, _other(old))
    outer, inner = field[: field.index(EMBEDDED)], field[field.index(EMBEDDED) + 1 :]
    documents = with_value(_data(read_documents(value_at(data, *outer))), inner, _other(old))
    return with_value(data, outer, as_json(*documents).decode())


def _skeleton(data: Any, field: Field) -> list[int]:
    """The lengths of the lists on the way to `field`."""
    return [len(above) for depth in range(len(field)) if isinstance(above := value_at(data, *field[:depth]), list)]
