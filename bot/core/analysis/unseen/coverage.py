"""The counts of a report, and its list of what was not checked."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Set

from bot.core.analysis.report import Coverage, Stats
from bot.core.analysis.unseen.chart_gaps import MOST_NAMED, grouped_gaps, is_examined, named_gaps, touched_releases
from bot.core.flux.build.layers import kustomization_files
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.entry.file_index import GROUPS_OF_TOOLS, is_manifest
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import Gap, source_file_of
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import FLUX_SOURCES, Object
from bot.core.memo import grouped
from bot.core.message import listing, msg
from bot.core.model.change import ClusterChange, changes, cluster_changes
from bot.core.model.flux_objects import owner_id
from bot.core.model.side import inputs_of
from bot.core.source.nodes import to_data
from bot.core.source.tree import YAML_SUFFIXES, File, Tree, ancestors
from bot.core.source.values import text_at


def stats(fleet: Fleet) -> Stats:
    summaries = fleet.summaries
    clusters = sum(each.is_cluster for each in summaries)
    built, objects = sum(each.built for each in summaries), sum(each.objects for each in summaries)
    return Stats(clusters, built, objects, len(summaries) - clusters)


def unchecked(fleet: Fleet, base: Fleet | None = None) -> list[Gap]:
    """With a base, what the change touches comes first."""
    named = named_gaps(fleet, base) if base else []
    unbuilt = dict.fromkeys(
        Gap(source_file_of(each), msg("this change touches {} or its source, but it was not built", each.title))
        for change in (cluster_changes(fleet, base).values() if base else ())
        for each in _touched_unbuilt(change)
    )
    return [
        *named,
        *list(unbuilt)[:MOST_NAMED],
        *(_unexamined_files(fleet, base) if base else ()),
        *fleet.all_gaps(),
        *grouped_gaps(fleet, named),
        *_kinds_without_schema(fleet),
    ]


def not_rendered(fleet: Fleet) -> list[Gap]:
    """For commands that only render, to which a missing schema means nothing."""
    return [*fleet.all_gaps(), *grouped_gaps(fleet)]


def coverage(head: Fleet, base: Fleet) -> Coverage:
    """What a chart renders counts as its HelmRelease."""
    changed = checked = removed = broken = 0
    is_out_of_sight = False
    for change in cluster_changes(head, base).values():
        releases = touched_releases(change)
        unseen = {*_touched_unbuilt(change), *(each.declaration for each in releases if not is_examined(each, change))}
        objects = {each for each in change.altered if not isinstance(each, ChartObject)}
        objects.update(unseen, (each.declaration for each in releases))
        changed += len(objects)
        checked += sum(not each.in_doubt and _has_schema(each, change.after.cluster) for each in objects - unseen)
        gone = [each for each in change.only_in_base if not isinstance(each, ChartObject)]
        accounted_for = sum(not change.why_unseen(each) or _is_behind_new_failure(each, change) for each in gone)
        removed, is_out_of_sight = removed + accounted_for, is_out_of_sight or accounted_for < len(gone)
        broken += len(_broken_files(change.after.cluster) - _broken_files(change.before.cluster))
    known = removed or broken  # a document that breaks is also removed
    unknown = _unseen_changes(head, base) or int(is_out_of_sight and changed == checked)
    return Coverage(changed + known + unknown, checked + known)


def _is_behind_new_failure(old: Object, change: ClusterChange) -> bool:
    """Such an object counts as examined, since the failure is a finding."""
    head = change.after
    return any(head.fails(owner) and head.why_it_sees_less(owner, change.before) for owner in old.owner.lineage())


def _touched_unbuilt(change: ClusterChange) -> Iterator[Object]:
    """The Flux Kustomizations that were not built, as when their source is private, if they or their source change."""
    sources = {each.reference for each in change.altered if each.group == FLUX_SOURCES}
    if sources or any(each.is_flux_kustomization for each in change.altered):
        for each in change.after.inventory.objects:
            if each.is_flux_kustomization and each.namespace and owner_id(each) not in change.after.owners:
                yield from [each] if each in change.altered or sources.intersection(inputs_of(each)) else []


def _broken_files(cluster: Cluster) -> set[str]:
    faults = (failure.fault for failure in cluster.failures)
    return {each.file.path for each in faults if isinstance(each, BrokenDocument) and not each.document.root}


def _unseen_changes(head: Fleet, base: Fleet) -> int:
    """Changed files whose effect is out of sight count as one object each."""
    with_new_gap = {gap.path for gap in set(head.all_gaps()) - set(base.all_gaps()) if not gap.hides}
    hidden = with_new_gap.intersection(head.tree.changed_since(base.tree, YAML_SUFFIXES))
    return len({*hidden, *_unread_changes(head, base), *_changes_behind_old_faults(head, base)})


def _unexamined_files(head: Fleet, base: Fleet) -> Iterator[Gap]:
    for paths, reason in (
        (_unread_changes(head, base), msg("no build that preflux ran reads")),
        (_changes_behind_old_faults(head, base), msg("a build that was already broken hides the effect of")),
    ):
        for at, path in enumerate(paths[:MOST_NAMED], 1):
            others = msg(", and {} more", len(paths) - at) if at == MOST_NAMED < len(paths) else msg("")
            yield Gap(path, msg("{} this changed file{}", reason, others))


def _has_schema(rendered: Object, cluster: Cluster) -> bool:
    return cluster.catalog.schema(rendered.api_version, rendered.kind) is not None


def _kinds_without_schema(fleet: Fleet) -> Iterator[Gap]:
    schemaless = (each for cluster in fleet.summaries for each in cluster.schemaless)
    for api_version, groups in sorted(grouped(schemaless, lambda each: each.api_version).items()):
        kinds, total = listing(sorted({each.kind for each in groups}), most=20), sum(each.count for each in groups)
        count = msg("1 object") if total == 1 else msg("{} objects", total)
        yield Gap(min(each.home for each in groups), msg("no schema for {} of {} ({})", kinds, api_version, count))


def _unread_changes(head: Fleet, base: Fleet) -> list[str]:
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


def _changes_behind_old_faults(head: Fleet, base: Fleet) -> list[str]:
    """Files of a build that fails before and after the change, if their edit shows in no object."""
    layouts = {}
    for change in changes(head, base):
        for owner in change.after.cluster.kustomizations:
            earlier = change.before.owner_like(owner)
            if owner.built and owner.built.faults and earlier and earlier.built and earlier.built.faults:
                layouts[owner] = owner.built.layout
    if not layouts:
        return []
    every = (it for each in cluster_changes(head, base).values() for it in each.altered)
    altered = [each for each in every if not isinstance(each, ChartObject)]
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
