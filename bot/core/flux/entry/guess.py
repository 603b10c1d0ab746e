"""What the search for entry points knows of each file without a build: what it lists, and what it looks like."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from posixpath import basename
from typing import TypedDict

from bot.core.flux.build.layers import read_layer
from bot.core.flux.build.layout import FILE_NAMES, PATCH_FIELDS, Layer
from bot.core.flux.file_memo import FileMemo
from bot.core.flux.objects import FLUX_KUSTOMIZE
from bot.core.source.location import roots_of
from bot.core.source.nodes import to_data
from bot.core.source.tree import ROOT, YAML_SUFFIXES, File, Tree, clamp, join, parent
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
_PATH = re.compile(r"""(?:path|value)["']?:\s*(?:&\S+\s+)?["']?([^\s"',}]+)""")
_COMPUTES_FIELDS = re.compile(r"""^["']?(?:replacements|transformers)\b""", re.MULTILINE)


class Listing(TypedDict):
    """What one kustomization file names, by path in the tree."""

    resources: list[str]
    """Also its components, and all else that is no patch."""
    patches: list[str]
    commented_out: list[str]
    is_component: bool
    only_lists: bool
    """It changes nothing, so `kubectl apply -k` applies its files as they are written."""


class FileIndex:
    """Each file is parsed only when it is asked about, and only if no earlier tree or run had the same file."""

    def __init__(self, tree: Tree, memo: FileMemo) -> None:
        self.tree, self._memo = tree, memo
        self._listings: dict[str, Listing] = {}

    @cached_property
    def kustomizations(self) -> dict[str, list[str]]:
        """For each directory that has a kustomization, its file. kustomize refuses more than one."""
        found = defaultdict(list)
        for name in self.tree.files:
            if name.rpartition("/")[2] in FILE_NAMES:
                found[parent(name)].append(name)
        return dict(found)

    @cached_property
    def flux_files(self) -> dict[str, None]:
        """The files that hold a Flux Kustomization, sorted. A chart's templates do not count."""
        files = (item for item in self.tree.files.items() if item[0].endswith(YAML_SUFFIXES))
        names = (name for name, file in files if self._memo.get(_has_flux_kustomization, file))
        return dict.fromkeys(sorted(name for name in names if not self.is_template(name)))

    @cached_property
    def commented_out(self) -> set[str]:
        return {name for directory in self.kustomizations for name in self.listing(directory)["commented_out"]} - {ROOT}

    def listing(self, directory: str) -> Listing:
        if directory not in self._listings:
            self._listings[directory] = self._memo.get(_listing, self.tree.files[min(self.kustomizations[directory])])
        return self._listings[directory]

    def flux_paths(self, name: str) -> list[tuple[str, bool]]:
        """For each Flux Kustomization in the file, its `spec.path`, and whether its name comes from a variable."""
        return self._memo.get(_flux_paths, self.tree.files[name])

    def may_name_as_path(self, name: str, directory: str) -> bool:
        """Whether the text of a manifest, a patch or a kustomization could set a `path` to that directory."""
        endings = self._memo.get(_path_endings, self.tree.files[name])
        return endings is None or basename(directory) in endings

    def is_template(self, name: str) -> bool:
        """Whether it lies in a chart's `templates/`."""
        chart, found, _ = f"/{name}/".partition("/templates/")
        return bool(found) and clamp(f"{chart}/Chart.yaml") in self.tree.files


def commented_out(kustomization: File) -> set[str]:
    """The files and directories whose entries it has turned into comments."""
    entries = _COMMENTED_ENTRY.findall(kustomization.text.chars)
    return {name for entry in entries if (name := join(parent(kustomization.path), entry))}


def is_manifest(file: File) -> bool:
    """By its looks alone, since it may be broken."""
    keys = (re.search(rf"""^[{{"']*{key}["']?:""", file.text.chars, re.MULTILINE) for key in ("apiVersion", "kind"))
    return all(keys) and not GROUPS_OF_TOOLS.issuperset(_API_GROUP.findall(file.text.chars))


def is_flux_kustomization(data: object) -> bool:
    return text_at(data, "apiVersion").startswith(FLUX_KUSTOMIZE)


def _listing(file: File) -> Listing:
    layer = read_layer(Tree({file.path: file}), parent(file.path))
    steps, is_component = (layer.steps, layer.is_component) if isinstance(layer, Layer) else ((), False)
    is_plain, disabled = all(step.field == "resources" for step in steps), sorted(commented_out(file))
    listing = Listing(resources=[], patches=[], commented_out=disabled, is_component=is_component, only_lists=is_plain)
    for step in steps:
        entry = text_at(step.value) or text_at(step.value, "path")
        if step.is_item and entry and (name := join(step.directory, entry)):
            listing["patches" if step.field in PATCH_FIELDS else "resources"].append(name)
    return listing


def _has_flux_kustomization(file: File) -> bool:
    return FLUX_KUSTOMIZE in file.text.chars and _FLUX_KUSTOMIZATION.search(file.text.chars) is not None


def _flux_paths(file: File) -> list[tuple[str, bool]]:
    documents = filter(is_flux_kustomization, (to_data(root.node) for root in roots_of(file)))
    return [
        (clamp(text_at(it, "spec", "path")), any("$" in text_at(it, "metadata", key) for key in ("name", "namespace")))
        for it in documents
        if mapping_at(it, "spec").get("sourceRef")
    ]


def _path_endings(file: File) -> list[str] | None:
    """The last name of each path. None if one is not written out: it has a variable, say, or is an alias."""
    paths = _PATH.findall(file.text.chars)
    if _COMPUTES_FIELDS.search(file.text.chars) or any("$" in path or path[0] in "*>|!" for path in paths):
        return None
    return sorted({basename(clamp(path)) for path in paths})
