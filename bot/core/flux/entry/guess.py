"""Where to start when nothing says: from the directories that no kustomization lists."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from bot.core.flux.build.layers import kustomization_files, read_layer
from bot.core.flux.build.layout import PATCH_FIELDS, Layer
from bot.core.source.tree import ROOT, File, Tree, clamp, is_within, join, parent
from bot.core.source.values import text_at

_FLUX_KUSTOMIZATION = re.compile(
    r"""^[{\s"']{0,5}apiVersion["']?: *["']?kustomize\.toolkit\.fluxcd\.io/""", re.MULTILINE
)


def is_manifest(file: File) -> bool:
    """By its looks alone, since it may be broken."""
    return all(re.search(rf"""^[{{"']*{key}["']?:""", file.text.chars, re.MULTILINE) for key in ("apiVersion", "kind"))


class Survey:
    """Which kustomization lists what, without building anything."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @cached_property
    def flux_files(self) -> list[str]:
        """Files with a Flux Kustomization, but for charts' templates."""
        files = [file for file in self._tree.yaml_files() if _FLUX_KUSTOMIZATION.search(file.text.chars)]
        return [file.path for file in files if not self._is_in_chart(file.path)]

    def starts_of(self, name: str) -> set[str]:
        """The outermost directories whose builds would hold the file."""
        found, seen, waiting = set(), set(), [name]
        while waiting:
            if (current := waiting.pop()) in seen:
                continue
            seen.add(current)
            waiting += self._listers[current]
            if not self._listers[current] and self._is_outermost(current):
                found.add(current if self._tree.is_directory(current) else parent(current))
        return found

    def outermost_kustomizations(self) -> list[str]:
        return [name for name in self._layers if not self._listers[name] and self._is_outermost(name)]

    def _is_outermost(self, name: str) -> bool:
        if name in self._tree.files:  # unlisted beside a kustomization, or a patch, it is never applied
            above = (directory for directory in self._layers if directory != ROOT and is_within(name, directory))
            return parent(name) not in self._layers and not any(above) and name not in self._patches
        layer = self._layers[name]
        return not (layer and layer.is_component) and not self._is_in_chart(name)

    def _is_in_chart(self, name: str) -> bool:
        chart, found, _ = f"/{name}/".partition("/templates/")
        return bool(found) and clamp(f"{chart}/Chart.yaml") in self._tree.files

    @cached_property
    def _layers(self) -> dict[str, Layer | None]:
        directories = sorted(name for name in self._tree.directories if kustomization_files(self._tree, name))
        read = {directory: read_layer(self._tree, directory) for directory in directories}
        return {directory: layer if isinstance(layer, Layer) else None for directory, layer in read.items()}

    @cached_property
    def _listers(self) -> dict[str, list[str]]:
        listers = defaultdict(list)
        for directory, field, name in self._entries():
            if field not in PATCH_FIELDS:
                listers[name].append(directory)
        return listers

    @cached_property
    def _patches(self) -> set[str]:
        return {name for _, field, name in self._entries() if field in PATCH_FIELDS}

    def _entries(self) -> Iterator[tuple[str, str, str]]:
        for directory, layer in self._layers.items():
            for step in layer.steps if layer else ():
                entry = text_at(step.value) or text_at(step.value, "path")
                if step.is_item and entry and (name := join(directory, entry)):
                    yield directory, step.field, name
