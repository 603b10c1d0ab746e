"""Where to start when nothing says: from the directories and files that no kustomization lists."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from bot.core.flux.build.layers import kustomization_files, read_layer
from bot.core.flux.build.layout import FILE_NAMES, PATCH_FIELDS, Layer
from bot.core.flux.entry.layout import is_unused
from bot.core.flux.objects import FLUX_KUSTOMIZE
from bot.core.source.location import roots_of
from bot.core.source.nodes import to_data
from bot.core.source.tree import ROOT, YAML_SUFFIXES, File, Tree, ancestors, clamp, is_within, join, parent
from bot.core.source.values import mapping_at, text_at

_FLUX_KUSTOMIZATION = re.compile(
    r"""^[{\s"']{0,5}apiVersion["']?: *["']?kustomize\.toolkit\.fluxcd\.io/""", re.MULTILINE
)
GROUPS_OF_TOOLS = {
    *("backstage.io", "chainsaw.kyverno.io", "cli.kyverno.io", "ctlptl.dev", "eksctl.io", "k0sctl.k0sproject.io"),
    *("k3d.io", "kind.x-k8s.io", "kubeadm.k8s.io", "kuttl.dev", "skaffold", "v1alpha1"),
}
"""Their configuration looks like a manifest, and no cluster serves it. The last is how Talos writes its own."""
_API_GROUP = re.compile(r"""^[{"']*apiVersion["']?:\s*["']?([\w.-]*)""", re.MULTILINE)
_COMMENTED_ENTRY = re.compile(r"""^[ \t]*#[# \t]*-[ \t]*["']?([^\s"']+)""", re.MULTILINE)


def commented_out(kustomization: File) -> set[str]:
    """The files and directories whose entries it has turned into comments."""
    entries = _COMMENTED_ENTRY.findall(kustomization.text.chars)
    return {name for entry in entries if (name := join(parent(kustomization.path), entry))}


def is_manifest(file: File) -> bool:
    """By its looks alone, since it may be broken."""
    keys = (re.search(rf"""^[{{"']*{key}["']?:""", file.text.chars, re.MULTILINE) for key in ("apiVersion", "kind"))
    return all(keys) and not GROUPS_OF_TOOLS.issuperset(_API_GROUP.findall(file.text.chars))


class Survey:
    """Which kustomization lists what, without building anything. It starts from the files that are not yet `read`."""

    def __init__(self, tree: Tree, read: frozenset[str]) -> None:
        self._tree, self._read = tree, read

    def starts(self) -> dict[str, set[str]]:
        """Each directory that could be an entry point, with files that only a build of it reads."""
        starts: dict[str, set[str]] = {}
        for name in self._flux_files:
            for start in self.starts_of(name):
                if (own := set(kustomization_files(self._tree, start)) or {name}) - self._read:
                    starts.setdefault(start, set()).update(own)
        return starts

    def outermost_kustomizations(self) -> list[str]:
        unread = (name for name in self._layers if self._read.isdisjoint(kustomization_files(self._tree, name)))
        return [name for name in sorted(unread) if not self._listers.get(name) and self._is_outermost(name)]

    def left_out(self) -> list[str]:
        """The files with a Flux Kustomization that no entry point could bring in."""
        unread = (name for name in self._flux_files if name not in self._read and name not in self._patches)
        return [name for name in unread if not self.starts_of(name)]

    def applied_by_hand(self, *, are_others_listed: bool) -> list[str]:
        """The files of Flux Kustomizations that a person applies, as against those of a disabled application.

        It takes two of three signs: the file lies in the directory that it builds; no cluster lists any Flux
        Kustomization; no kustomization in use stands above it, which could have listed it.
        """
        in_use = {parent(name) for name in self._read if name.endswith(FILE_NAMES)}
        found = []
        for name in self._flux_files:
            if name in self._read or name in self._patches:
                continue
            if is_unused(parent(name)) or self.is_disabled(name) or not (paths := self._paths_in(name)):
                continue
            is_inside = any(is_within(name, path) for path in paths)
            signs = (is_inside, not are_others_listed, in_use.isdisjoint(ancestors(name)))
            listers = [each for each in self._listers.get(name, ()) if each not in paths]
            if sum(signs) >= 2 and (not listers or (not are_others_listed and all(map(self._only_lists, listers)))):
                found.append(name)
        return found

    def _only_lists(self, directory: str) -> bool:
        """So `kubectl apply -k` of it applies its files as they are written."""
        layer = self._layers[directory]
        fields = {step.field for step in layer.steps} if layer else set()
        return fields <= {"apiVersion", "kind", "resources"} and directory not in self._listers

    def is_disabled(self, name: str) -> bool:
        """A kustomization has it, or a directory above it, as an entry that is commented out."""
        return not self._commented_out.isdisjoint((name, *ancestors(name)))

    @cached_property
    def _commented_out(self) -> set[str]:
        files = (file for name, file in self._tree.files.items() if name.endswith(FILE_NAMES))
        return {name for file in files for name in commented_out(file)} - {ROOT}

    def _paths_in(self, name: str) -> list[str]:
        """The directories of this tree that the file's Flux Kustomizations build. None if it is a template."""
        documents = [to_data(root.node) for root in roots_of(self._tree.files[name])]
        documents = [each for each in documents if text_at(each, "apiVersion").startswith(FLUX_KUSTOMIZE)]
        if any("$" in text_at(each, "metadata", key) for each in documents for key in ("name", "namespace")):
            return []
        specs = (mapping_at(each, "spec") for each in documents)
        paths = (clamp(text_at(spec, "path")) for spec in specs if spec.get("sourceRef"))
        return [path for path in paths if path != ROOT and self._tree.is_directory(path)]

    @cached_property
    def _flux_files(self) -> dict[str, None]:
        """Those with a Flux Kustomization, in order, but for charts' templates."""
        names = sorted(self._tree.files.keys() - (self._read - self._listers.keys()))
        names = [name for name in names if name.endswith(YAML_SUFFIXES) and not self._is_in_chart(name)]
        return dict.fromkeys(name for name in names if _FLUX_KUSTOMIZATION.search(self._tree.files[name].text.chars))

    def starts_of(self, name: str) -> set[str]:
        """The outermost directories whose builds would hold the file."""
        found, seen, waiting = set(), set(), [name]
        while waiting:
            if (current := waiting.pop()) in seen:
                continue
            seen.add(current)
            waiting += self._listers.get(current, ())
            if not self._listers.get(current) and self._is_outermost(current):
                found.add(current if self._tree.is_directory(current) else parent(current))
        return found

    def patched_by(self, name: str) -> list[str]:
        """The kustomizations that use the file as a patch."""
        return self._patches.get(name, [])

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
        return self._users(as_patch=False)

    @cached_property
    def _patches(self) -> dict[str, list[str]]:
        return self._users(as_patch=True)

    def _users(self, *, as_patch: bool) -> dict[str, list[str]]:
        """For each file or directory, the kustomizations that name it."""
        users = defaultdict(list)
        for directory, layer in self._layers.items():
            for field, name in _entries(layer):
                if (field in PATCH_FIELDS) == as_patch:
                    users[name].append(directory)
        return dict(users)


def _entries(layer: Layer | None) -> Iterator[tuple[str, str]]:
    for step in layer.steps if layer else ():
        entry = text_at(step.value) or text_at(step.value, "path")
        if step.is_item and entry and (name := join(step.directory, entry)):
            yield step.field, name
