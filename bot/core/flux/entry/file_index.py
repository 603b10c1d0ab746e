"""What the search for entry points knows without a build: what each file looks like, and what lists it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from posixpath import basename
from typing import Literal, TypedDict

from bot.core.flux.build.layers import read_layer
from bot.core.flux.build.layout import FILE_NAMES, PATCH_FIELDS, Layer
from bot.core.flux.entry.directory_names import fixed_part, is_unused
from bot.core.flux.file_memo import FileMemo
from bot.core.flux.objects import FLUX_KUSTOMIZE
from bot.core.memo import reachable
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


def commented_entries(kustomization: File) -> list[str]:
    """The items of its lists that have been turned into comments, as they are written."""
    return _COMMENTED_ENTRY.findall(kustomization.text.chars)


def commented_out(kustomization: File) -> set[str]:
    """The files and directories that those items name."""
    return {name for entry in commented_entries(kustomization) if (name := join(parent(kustomization.path), entry))}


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


class Survey:
    """Which kustomization lists what, without building anything. It starts from the files that are not yet `read`."""

    def __init__(self, index: FileIndex, read: frozenset[str] = frozenset()) -> None:
        self.read, self._index, self._tree = read, index, index.tree
        self._starts_of: dict[str, set[str]] = {}

    @cached_property
    def starts(self) -> dict[str, set[str]]:
        """Each directory that could be an entry point, with files that only a build of it reads."""
        starts: dict[str, set[str]] = {}
        for start, names in self._flux_files_by_start.items():
            if start in self._index.kustomizations:
                names = self._index.kustomizations[start]
            if own := set(names) - self.read:
                starts[start] = own
        return starts

    def starts_of(self, name: str) -> set[str]:
        """The outermost directories whose builds would hold the file."""
        if name not in self._starts_of:
            above = reachable([name], lambda each: self._listers.get(each, ()))
            tops = (each for each in above if each not in self._listers and self._is_outermost(each))
            self._starts_of[name] = {parent(each) if each in self._tree.files else each for each in tops}
        return self._starts_of[name]

    def paths_from(self, start: str) -> Iterator[str]:
        """Where the Flux Kustomizations of a start, or of one file, seem to lead. A patch may still change that."""
        for name in [start] if start in self._tree.files else self._flux_files_by_start.get(start, ()):
            paths = (fixed_part(path) for path, _ in self._index.flux_paths(name))
            yield from (path for path in paths if not is_within(start, path))

    def may_render_itself(self, start: str) -> bool:
        """False only if nothing in its build could give a Flux Kustomization this path."""
        index, below = self._index, self._tree.names_below(start)
        reached = self._reached(parent(name) if basename(name) in FILE_NAMES else name for name in below)
        flux_files = [name for name in reached if name in index.flux_files]
        if any(path == ROOT for name in flux_files for path, _ in index.flux_paths(name)):
            return True  # the directory may be pushed as an artifact of its own
        layers = [name for name in reached if name in index.kustomizations]
        patches = [name for each in layers for name in index.listing(each)["patches"] if name in self._tree.files]
        files = [*flux_files, *patches, *(index.kustomizations[each][0] for each in layers)]
        return any(index.may_name_as_path(name, start) for name in files)

    def outermost_kustomizations(self) -> list[str]:
        unread = (name for name, files in self._index.kustomizations.items() if self.read.isdisjoint(files))
        return sorted(name for name in unread if name not in self._listers and self._is_outermost(name))

    def left_out(self) -> list[str]:
        """The files with a Flux Kustomization that no entry point could bring in."""
        return [name for name in self._unread_flux_files if not self.starts_of(name)]

    def applied_by_hand(self, *, are_others_listed: bool) -> list[str]:
        """The files of Flux Kustomizations that a person applies, as against those of a disabled application.

        It takes two of three signs: the file lies in the directory that it builds; no cluster lists any Flux
        Kustomization; no kustomization in use stands above it, which could have listed it.
        """
        in_use = {parent(name) for name in self.read if name.endswith(FILE_NAMES)}
        found = []
        for name in self._unread_flux_files:
            written = self._index.flux_paths(name)
            if is_unused(parent(name)) or self.is_disabled(name) or any(is_template for _, is_template in written):
                continue
            paths = [path for path, _ in written if path != ROOT and self._tree.is_directory(path)]
            is_inside = any(is_within(name, path) for path in paths)
            signs = (is_inside, not are_others_listed, in_use.isdisjoint(ancestors(name)))
            listers = [each for each in self._listers.get(name, ()) if each not in paths]
            is_as_written = not listers or (not are_others_listed and all(map(self._only_lists, listers)))
            if paths and sum(signs) >= 2 and is_as_written:
                found.append(name)
        return found

    def is_disabled(self, name: str) -> bool:
        """A kustomization has it, or a directory above it, as an entry that is commented out."""
        return not self._index.commented_out.isdisjoint((name, *ancestors(name)))

    def _only_lists(self, directory: str) -> bool:
        return self._index.listing(directory)["only_lists"] and directory not in self._listers

    def _is_outermost(self, name: str) -> bool:
        if name in self._tree.files:  # unlisted beside a kustomization, or a patch, it is never applied
            above = [each for each in ancestors(name) if each != ROOT] or [ROOT]
            return self._index.kustomizations.keys().isdisjoint(above) and name not in self.patchers
        return not self._index.listing(name)["is_component"] and not self._index.is_template(name)

    @cached_property
    def _unread_flux_files(self) -> list[str]:
        return [name for name in self._index.flux_files if name not in self.read and name not in self.patchers]

    @cached_property
    def _flux_files_by_start(self) -> dict[str, list[str]]:
        """A file that one cluster reads counts too, if a kustomization that none reads lists it."""
        found = defaultdict(list)
        for name in self._index.flux_files:
            for start in self.starts_of(name) if name not in self.read or name in self._listers else ():
                found[start].append(name)
        return dict(found)

    @cached_property
    def _unread_and_below(self) -> set[str]:
        """The directories of the kustomizations that are not read, and of those that they list."""
        unread = (name for name, files in self._index.kustomizations.items() if not self.read.issuperset(files))
        return self._reached(unread) & self._index.kustomizations.keys()

    @cached_property
    def _listers(self) -> dict[str, list[str]]:
        return self._users("resources")

    @cached_property
    def patchers(self) -> dict[str, list[str]]:
        """For each file, the kustomizations that use it as a patch."""
        return self._users("patches")

    def _users(self, field: Literal["resources", "patches"]) -> dict[str, list[str]]:
        """For each file or directory, the kustomizations that name it."""
        users = defaultdict(list)
        for directory in self._unread_and_below:
            for name in self._index.listing(directory)[field]:
                users[name].append(directory)
        return dict(users)

    def _reached(self, names: Iterable[str]) -> set[str]:
        """These, and all that the kustomizations among them name, at any depth."""

        def named_by(name: str) -> list[str]:
            listing = self._index.listing(name) if name in self._index.kustomizations else None
            return listing["resources"] + listing["patches"] if listing else []

        return reachable(names, named_by)
