"""Entry points that the repository states: by bootstrap, by a FluxInstance, or in the values of its chart."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.build.builder import build
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.entry.point import FLUX_SYSTEM, Basis, Entry
from bot.core.flux.objects import FLUX_KUSTOMIZE, FLUX_SOURCES, Reference
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import to_data
from bot.core.source.round_trip import as_json
from bot.core.source.tree import ROOT, File, Tree, clamp, parent
from bot.core.source.values import Data, Field, list_at, mapping_at, text_at

_SYNC_FILE = "gotk-sync.yaml"
_SYNC_KEY = re.compile(rb"""sync["']?\s*:""")


def declared_entries(tree: Tree, kustomize: Kustomize) -> list[Entry]:
    """One for each directory. It may be absent from the tree."""
    entries: dict[str, Entry] = {}
    found = [_placed(entry, tree) for file in tree.yaml_files() for entry in _entries_in(file, kustomize)]
    for entry in sorted(found, key=lambda entry: entry.basis is not Basis.DECLARED):
        entries.setdefault(entry.directory, entry)
    return [entries[directory] for directory in sorted(entries)]


def _has_sync_key(file: File) -> bool:
    """By its looks, which spares parsing every file. UTF-16 has a NUL beside each letter."""
    return _SYNC_KEY.search(file.blob.data.replace(b"\0", b"")) is not None


def _placed(entry: Entry, tree: Tree) -> Entry:
    """CI may push any directory as an OCI artifact. It is the one in which the root's path holds its declaration."""
    if (
        not entry.source
        or entry.source.kind == "GitRepository"
        or not entry.location
        or tree.is_directory(entry.directory)
    ):
        return entry
    top, found, _ = entry.location.file.path.partition(f"/{entry.directory}/")
    return replace(entry, directory=f"{top}/{entry.directory}", artifact_root=top) if found else entry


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
        if text_at(data, "apiVersion").startswith(FLUX_KUSTOMIZE):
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
