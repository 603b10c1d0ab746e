"""Where to start when nothing says: from the directories that no kustomization lists."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from bot.core.flux.build.layers import kustomization_files, read_layer
from bot.core.flux.build.layout import FILE_NAMES, PATCH_FIELDS, Layer
from bot.core.source.tree import ROOT, YAML_SUFFIXES, File, Tree, ancestors, clamp, join, parent
from bot.core.source.values import text_at

_FLUX_KUSTOMIZATION = re.compile(
    r"""^[{\s"']{0,5}apiVersion["']?: *["']?kustomize\.toolkit\.fluxcd\.io/""", re.MULTILINE
)


def is_manifest(file: File) -> bool:
    """By its looks alone, since it may be broken."""
    return all(re.search(rf"""^[{{"']*{key}["']?:""", file.text.chars, re.MULTILINE) for key in ("apiVersion", "kind"))


class Survey:
    """Which kustomization lists what, without building anything. It starts from the files that are not yet `read`."""

    def __init__(self, tree: Tree, read: frozenset[str]) -> None:
        self._tree, self._read = tree, read

    def starts(self) -> dict[str, set[str]]:
        """Each directory that could be an entry point, with files that only a build of it reads."""
        starts: dict[str, set[str]] = {}
        for name in self._flux_files():
            for start in self._starts_of(name):
                if (own := set(kustomization_files(self._tree, start)) or {name}) - self._read:
                    starts.setdefault(start, set()).update(own)
        return starts

    def outermost_kustomizations(self) -> list[str]:
        unread = (name for name in self._layers if self._read.isdisjoint(kustomization_files(self._tree, name)))
        return [name for name in sorted(unread) if not self._listers.get(name) and self._is_outermost(name)]

    def _flux_files(self) -> Iterator[str]:
        """Those with a Flux Kustomization, but for charts' templates."""
        for name in sorted(self._tree.files.keys() - (self._read - self._listers.keys())):
            if name.endswith(YAML_SUFFIXES) and not self._is_in_chart(name):
                yield from [name] if _FLUX_KUSTOMIZATION.search(self._tree.files[name].text.chars) else ()

    def _starts_of(self, name: str) -> set[str]:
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

    def _is_outermost(self, name: str) -> bool:
        if name in self._tree.files:  # unlisted beside a kustomization, or a patch, it is never applied
            above = [each for each in ancestors(name) if each != ROOT] or [ROOT]
            return not any(kustomization_files(self._tree, each) for each in above) and name not in self._patches
        layer = self._layers[name]
        return not (layer and layer.is_component) and not self._is_in_chart(name)

    def _is_in_chart(self, name: str) -> bool:
        chart, found, _ = f"/{name}/".partition("/templates/")
        return bool(found) and clamp(f"{chart}/Chart.yaml") in self._tree.files

    @cached_property
    def _layers(self) -> dict[str, Layer | None]:
        """The kustomizations that are not read, and those below them."""
        waiting = [parent(name) for name in self._tree.files.keys() - self._read if name.endswith(FILE_NAMES)]
        layers: dict[str, Layer | None] = {}
        while waiting:
            if (directory := waiting.pop()) not in layers and kustomization_files(self._tree, directory):
                layer = read_layer(self._tree, directory)
                layers[directory] = layer if isinstance(layer, Layer) else None
                waiting += [name for _, name in _entries(layers[directory])]
        return layers

    @cached_property
    def _listers(self) -> dict[str, list[str]]:
        listers = defaultdict(list)
        for directory, layer in self._layers.items():
            for field, name in _entries(layer):
                if field not in PATCH_FIELDS:
                    listers[name].append(directory)
        return listers

    @cached_property
    def _patches(self) -> set[str]:
        return {name for layer in self._layers.values() for field, name in _entries(layer) if field in PATCH_FIELDS}


def _entries(layer: Layer | None) -> Iterator[tuple[str, str]]:
    for step in layer.steps if layer else ():
        entry = text_at(step.value) or text_at(step.value, "path")
        if step.is_item and entry and (name := join(step.directory, entry)):
            yield step.field, name
