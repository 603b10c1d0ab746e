"""Reads a directory's kustomization, and rewrites the one at `spec.path` as Flux does."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from bot.core.flux.build.layout import FILE_NAMES, Blocker, Layer, Obstacle, Step, first_document
from bot.core.flux.build.shape import HEADER, KUSTOMIZATION, conform, misfits_of
from bot.core.source.nodes import to_data
from bot.core.source.scalars import Dialect
from bot.core.source.tree import YAML_SUFFIXES, File, Tree, clamp, join
from bot.core.source.values import Data, list_at, text_at

_REPLACED = {"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"}
BUILD_FIELDS = (*_REPLACED, "patches", "components", "ignoreMissingComponents", "images", "buildMetadata")
"""Those of a Flux Kustomization's spec that shape its build."""
_ORDER = {name: position for position, name in enumerate(KUSTOMIZATION)}


def kustomization_files(tree: Tree, directory: str) -> list[str]:
    return [name for base in FILE_NAMES if (name := clamp(f"{directory}/{base}")) in tree.files]


def read_layer(tree: Tree, directory: str, *, lenient: bool = False) -> Layer | Obstacle:
    names = kustomization_files(tree, directory)
    if len(names) != 1:
        return Obstacle(Blocker.MANY_KUSTOMIZATIONS if names else Blocker.NO_KUSTOMIZATION, directory, name=directory)
    file = tree.files[names[0]]
    document = first_document(file)
    written = to_data(document.root, Dialect.YAML_1_1) if document else None
    if (document and document.problem) or not isinstance(written, dict | None):
        return Obstacle(Blocker.UNREADABLE, directory, name=names[0])
    data = conform(written or {}, KUSTOMIZATION, lenient=lenient)
    header = {name: data.pop(name) for name in HEADER if name in data}
    steps = [step for name, value in data.items() for step in _steps(directory, name, value, file)]
    is_empty = not lenient and all(value in (None, "") for value in data.values())
    return Layer(directory, file, header, _in_order(steps), is_empty, bool(misfits_of(written or {})))


def top_layer(tree: Tree, directory: str, spec: Data) -> Layer | Obstacle:
    """Flux edits this kustomization in place; an overlay around it would give other results."""
    if kustomization_files(tree, directory):
        layer = read_layer(tree, directory, lenient=True)
        if isinstance(layer, Obstacle):
            return layer
    else:
        found = [posixpath.relpath("/" + name, "/" + directory) for name in _scan(tree, directory)]
        scanned = [Step(directory, "resources", f"./{name}", is_item=True) for name in found]
        layer = Layer(directory, None, {}, (*scanned,) or (Step(directory, "namespace", "_placeholder", False),))
    steps = list(layer.steps)

    def add(field: str, value: Any, *spec_field: str | int) -> None:
        shape = KUSTOMIZATION[field]
        is_item = isinstance(shape, list)
        value = conform(value, shape[0] if is_item else shape, lenient=True)
        steps.append(Step(directory, field, value, is_item, spec_field=("spec", *spec_field)))

    for name, field in _REPLACED.items():
        if isinstance(spec.get(name), str):
            steps = [step for step in steps if step.field != field]
            add(field, spec[name], name)
    for position, patch in enumerate(list_at(spec, "patches")):
        if isinstance(patch, dict):
            add("patches", {key: patch[key] for key in ("patch", "target") if key in patch}, "patches", position)
    for position, component in enumerate(list_at(spec, "components")):
        target = join(directory, str(component))
        if target is None or tree.is_directory(target) or spec.get("ignoreMissingComponents") is not True:
            add("components", component, "components", position)
    # An image is merged into an entry of the same name, as Flux does from 2.9.3.
    for position, image in enumerate(list_at(spec, "images")):
        same = (step for step in steps if step.field == "images" and step.is_item)
        earlier = next((step for step in same if text_at(step.value, "name") == text_at(image, "name")), None)
        if earlier and isinstance(earlier.value, dict) and isinstance(image, dict):
            steps.remove(earlier)
            retagged = image.get("newTag") or image.get("digest")
            kept = {key: old for key, old in earlier.value.items() if not (retagged and key in ("newTag", "digest"))}
            add("images", kept | image, "images", position)
        else:
            add("images", image, "images", position)
    if options := list_at(spec, "buildMetadata"):
        steps = [step for step in steps if step.field != "buildMetadata"]
        for position, option in enumerate(options):
            add("buildMetadata", option, "buildMetadata", position)
    return replace(layer, steps=_in_order(steps))


def _steps(directory: str, field: str, value: Any, file: File) -> Iterator[Step]:
    if isinstance(value, list) and isinstance(KUSTOMIZATION.get(field), list):
        for position, item in enumerate(value):
            yield Step(directory, field, item, is_item=True, file=file, position=position)
    elif value is not None or field not in KUSTOMIZATION:
        yield Step(directory, field, value, is_item=False, file=file)


def _in_order(steps: list[Step]) -> tuple[Step, ...]:
    # A field of the wrong type stops kustomize at once, and items beside it could not be staged.
    mistyped = {step.field for step in steps if not step.is_item}
    kept = [step for step in steps if not (step.is_item and step.field in mistyped)]
    return tuple(sorted(kept, key=lambda step: _ORDER.get(step.field, -1)))


def _scan(tree: Tree, directory: str) -> Iterator[str]:
    for name in tree.children(directory):
        if name in tree.files:
            if name.endswith(YAML_SUFFIXES):
                yield name
        elif name in tree.unseen or kustomization_files(tree, name):
            yield name
        else:
            yield from _scan(tree, name)
