"""The changed files whose effect nothing examined."""

from __future__ import annotations

import posixpath
from collections.abc import Set

from bot.core.flux.build.layers import kustomization_files
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.entry.file_index import GROUPS_OF_TOOLS, is_manifest
from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.model.change import changes, cluster_changes
from bot.core.source.nodes import to_data
from bot.core.source.tree import YAML_SUFFIXES, File, Tree, ancestors
from bot.core.source.values import text_at


def unread_changes(head: Fleet, base: Fleet) -> list[str]:
    """Manifests that are added, edited or deleted, and that no build reads."""
    deleted = [file for path, file in base.tree.files.items() if path not in head.tree.files]
    changed = [head.tree.files[path] for path in head.tree.changed_since(base.tree)]
    if all(file.path in head.files_read for file in changed) and all(file.path in base.files_read for file in deleted):
        return []
    read, was_read = _read_by(head), _read_by(base)
    # A file that is only moved out of a build counts as the objects that go.
    retired = {file.blob.digest for file in deleted if file.path in was_read}
    moved = {file.blob.digest for file in changed}
    written = (file for file in changed if file.path not in read and file.blob.digest not in retired)
    gone = (file for file in deleted if file.path not in was_read and file.blob.digest not in moved)
    return sorted(
        [file.path for file in written if _is_input(file, head.tree, read) or _was_manifest(file.path, base.tree)]
        + [file.path for file in gone if _is_input(file, base.tree, was_read)]
    )


def changes_behind_old_faults(head: Fleet, base: Fleet) -> list[str]:
    """Files of a build that fails before and after the change, if their edit shows in no object."""
    layouts = {}
    for change in changes(head, base):
        for owner in change.after.cluster.kustomizations:
            earlier = change.before.owner_like(owner)
            if owner.built and owner.built.faults and earlier and earlier.built and earlier.built.faults:
                layouts[owner] = owner.built.layout
    if not layouts:
        return []
    altered = [
        it for each in cluster_changes(head, base).values() for it in each.altered if not isinstance(it, ChartObject)
    ]
    shown, changed_owners = {each.printed.origin for each in altered}, {each.owner for each in altered}
    return [
        path
        for path in head.tree.changed_since(base.tree)
        if path not in shown
        if (readers := {owner for owner, layout in layouts.items() if path in layout.files})
        if readers - changed_owners or _is_broken(head.tree.files[path])
    ]


def _is_broken(file: File) -> bool:
    return file.path.endswith(YAML_SUFFIXES) and any(each.problem for each in file.blob.documents)


def _read_by(fleet: Fleet) -> Set[str]:
    """A chart's files count as its releases."""
    charts = {id(each.files): each.files for cluster in fleet.affected for each in cluster.releases}
    return fleet.files_read | {file.path for files in charts.values() for file in files.values()}


def _is_for_a_cluster(file: File) -> bool:
    if file.path.endswith(".json") and b'"apiVersion"' in file.blob.data:
        data = to_data(next((each.root for each in file.blob.documents), None))
        return bool(text_at(data, "kind")) and text_at(data, "apiVersion").partition("/")[0] not in GROUPS_OF_TOOLS
    return file.path.endswith(YAML_SUFFIXES) and is_manifest(file)


def _was_manifest(path: str, base: Tree) -> bool:
    """An edit may break the very lines that show what a file is."""
    return path in base.files and _is_for_a_cluster(base.files[path])


def _is_input(file: File, tree: Tree, read: Set[str]) -> bool:
    """A manifest, a kustomization, or what an unread kustomization names, such as a patch or a file of values."""
    if posixpath.basename(file.path) in FILE_NAMES or _is_for_a_cluster(file):
        return True
    return any(
        posixpath.relpath(file.path, directory) in tree.files[name].text.chars
        for directory in ancestors(file.path)
        for name in kustomization_files(tree, directory)
        if name not in read
    )
