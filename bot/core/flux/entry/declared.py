"""Entry points that the repository states: by bootstrap, by a FluxInstance, or in the values of its chart."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.build.builder import build
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.build.layers import kustomization_files
from bot.core.flux.entry.guess import Survey
from bot.core.flux.entry.layout import is_shared
from bot.core.flux.entry.point import FLUX_SYSTEM, Basis, Entry
from bot.core.flux.objects import FLUX_KUSTOMIZE, FLUX_SOURCES, Reference
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import to_data
from bot.core.source.round_trip import as_json
from bot.core.source.tree import ROOT, File, Tree, clamp, is_within, parent
from bot.core.source.values import Data, Field, list_at, mapping_at, text_at

_SYNC_FILE = "gotk-sync.yaml"
_SYNC_KEY = re.compile(rb"""sync["']?\s*:""")


def declared_entries(tree: Tree, kustomize: Kustomize) -> list[Entry]:
    """By directory, which may be absent from the tree. Of several for one directory, the best comes first."""
    survey, found = Survey(tree, frozenset()), list[Entry]()
    for file in tree.yaml_files():
        for entry in _entries_in(file, kustomize):
            overlays = _from_overlays(file, survey, tree, kustomize) if _may_be_shared(entry, file) else []
            found += [_placed(each, tree) for each in overlays or [replace(entry, declared_in=file.path)]]

    def rank(entry: Entry) -> tuple[str, bool, bool]:
        return entry.directory, entry.basis is not Basis.DECLARED, not is_within(entry.declared_in, entry.directory)

    return sorted(found, key=rank)


def _may_be_shared(entry: Entry, file: File) -> bool:
    """Whether overlays may give it other paths. Bootstrap writes <path>/<namespace>/gotk-sync.yaml."""
    home = parent(parent(file.path))
    return posixpath.basename(file.path) == _SYNC_FILE and (entry.directory != home or is_shared(home))


def _from_overlays(file: File, survey: Survey, tree: Tree, kustomize: Kustomize) -> list[Entry]:
    """The root as each kustomization that lists the file renders it. Overlays outrank the directory that holds it."""
    starts = sorted(start for start in survey.starts_of(file.path) if kustomization_files(tree, start))
    entries = []
    for start in [start for start in starts if not is_within(file.path, start)] or starts:
        built = build(kustomize, tree, start, {})
        documents = [each.data for each in built.printed if each.origin == file.path]
        root = next(filter(_is_flux_kustomization, documents), None)
        place = next((each for each in roots_of(file) if _is_flux_kustomization(to_data(each.node))), None)
        if root and place and not built.faults and "${" not in text_at(root, "spec", "path"):
            entries.append(replace(_entry(root, documents, place), declared_in=start))
        elif not is_within(file.path, start):
            entries.append(Entry(start, Basis.NAMED, declared_in=start))
    return entries


def _is_flux_kustomization(data: object) -> bool:
    return text_at(data, "apiVersion").startswith(FLUX_KUSTOMIZE)


def _has_sync_key(file: File) -> bool:
    """By its looks, which spares parsing every file. UTF-16 has a NUL beside each letter."""
    return _SYNC_KEY.search(file.blob.data.replace(b"\0", b"")) is not None


def _placed(entry: Entry, tree: Tree) -> Entry:
    """CI may push any directory as an OCI artifact."""
    is_pushed = entry.source and entry.source.kind != "GitRepository"
    return (below_its_top(entry) or entry) if is_pushed and not tree.is_directory(entry.directory) else entry


def below_its_top(entry: Entry) -> Entry | None:
    """With the artifact's top at the directory from which the root's path leads to its declaration."""
    top, found, _ = f"{entry.declared_in}/".partition(f"/{entry.directory}/")
    return replace(entry, directory=f"{top}/{entry.directory}", artifact_root=top) if found else None


def _entries_in(file: File, kustomize: Kustomize) -> Iterator[Entry]:
    if posixpath.basename(file.path) == _SYNC_FILE:
        yield from _bootstrapped(file)
    elif _has_sync_key(file) and ("FluxInstance" in file.text.chars or "instance:" in file.text.chars):
        for root in roots_of(file):
            data = to_data(root.node)
            kind = text_at(data, "kind")
            fields: dict[str, Field] = {"FluxInstance": ("spec",), "HelmRelease": ("spec", "values", "instance")}
            field = fields.get(kind, () if kind else ("instance",))
            if field and text_at(data, *field, "sync", "path" if kind == "FluxInstance" else "url"):
                namespace = text_at(data, "spec", "targetNamespace") or text_at(data, "metadata", "namespace")
                place = root.nearest((*field, "sync", "path"))
                yield _operated(mapping_at(data, *field), namespace or FLUX_SYSTEM, place, kustomize)


def _bootstrapped(file: File) -> Iterator[Entry]:
    documents = [(root, mapping_at(to_data(root.node))) for root in roots_of(file)]
    for root, data in documents:
        if _is_flux_kustomization(data):
            yield _entry(data, [other for _, other in documents], root)
            return
    # Bootstrap writes <path>/<namespace>/gotk-sync.yaml. Here it is broken, or only a comment, but not a template.
    if "{{" not in file.text.chars and parent(file.path) != ROOT:
        yield Entry(parent(parent(file.path)), Basis.NAMED)


def _operated(instance: Data, namespace: str, place: Location, kustomize: Kustomize) -> Entry:
    """The operator makes the root objects in the cluster, and applies the instance's patches to them."""
    sync = mapping_at(instance, "sync")
    metadata = {"name": text_at(sync, "name") or namespace, "namespace": namespace}
    source = {"kind": text_at(sync, "kind") or "GitRepository", "name": metadata["name"]}
    source_spec = {"url": text_at(sync, "url"), "ref": {"name": text_at(sync, "ref")}}
    root_spec = {"path": text_at(sync, "path"), "prune": True, "sourceRef": source}
    objects = [
        {"apiVersion": f"{FLUX_KUSTOMIZE}/v1", "kind": "Kustomization", "metadata": metadata, "spec": root_spec},
        {"apiVersion": f"{FLUX_SOURCES}/v1", "kind": source["kind"], "metadata": metadata, "spec": source_spec},
    ]
    if patches := list_at(instance, "kustomize", "patches"):
        built = build(kustomize, Tree.of({"sync.yaml": as_json(*objects)}), ROOT, {"patches": patches})
        if len(built.printed) == len(objects):
            objects = [printed.data for printed in built.printed]
    return replace(_entry(objects[0], objects, place), instance=instance)


def _entry(root: Data, neighbours: list[Data], location: Location) -> Entry:
    namespace = text_at(root, "metadata", "namespace") or FLUX_SYSTEM
    spec = mapping_at(root, "spec")
    source = Reference.read(spec.get("sourceRef"), namespace)
    specs = (
        mapping_at(data, "spec")
        for data in neighbours
        if (text_at(data, "kind"), text_at(data, "metadata", "name")) == (source.kind, source.name)
    )
    directory, name = clamp(text_at(spec, "path")), text_at(root, "metadata", "name")
    return Entry(directory, Basis.DECLARED, namespace, name, spec, location, source, next(specs, {}))
