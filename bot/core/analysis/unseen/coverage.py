"""The counts of a report, and its list of what was not checked."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from operator import attrgetter

from msgspec.structs import replace

from bot.core.analysis.report import Coverage, Stats
from bot.core.analysis.unseen.changed_objects import UncheckedObject, unchecked_objects
from bot.core.analysis.unseen.chart_gaps import MOST_NAMED, grouped_gaps, old_grouped_gaps, touched_releases
from bot.core.flux.build.layers import kustomization_files
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.build.result import BrokenDocument, Built
from bot.core.flux.entry.file_index import GROUPS_OF_TOOLS, is_manifest
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import Gap
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange, changes, cluster_changes
from bot.core.model.shared_manifests import shared_manifests
from bot.core.rules.finding import Finding
from bot.core.settings.model import FILE_NAME
from bot.core.settings.read import files_of_settings
from bot.core.source.nodes import to_data
from bot.core.source.tree import YAML_SUFFIXES, File, Tree, ancestors, clamp, is_external
from bot.core.source.values import is_same, text_at

_OF_A_CHART = ("Chart.yaml", "Chart.lock", "values.yaml", "values.schema.json", "templates", "crds")


def stats(fleet: Fleet) -> Stats:
    summaries = fleet.summaries
    clusters = sum(each.is_cluster for each in summaries)
    built, objects = sum(each.built for each in summaries), sum(each.objects for each in summaries)
    return Stats(clusters, built, objects, len(summaries) - clusters)


def unchecked(fleet: Fleet, base: Fleet | None = None) -> list[Gap]:
    """With a base, what the change touches comes first."""
    touched = [it for each in (cluster_changes(fleet, base).values() if base else ()) for it in unchecked_objects(each)]
    gaps = list(dict.fromkeys(each.gap for each in sorted(touched, key=lambda each: not each.hides_more)))
    named = gaps[:MOST_NAMED]
    if rest := gaps[MOST_NAMED:]:  # the lines below cover them, but read the same in the base
        files = listing(sorted({each.path for each in rest}), 3)
        named.append(Gap(rest[0].path, msg("this change touches more that was not checked, in {}", files)))
    return [
        *(replace(each, path=FILE_NAME) if is_external(each.path) else each for each in named),
        *(_unexamined_files(fleet, base) if base else ()),
        *_with_fleet_in_brief([*fleet.all_gaps(), *grouped_gaps(fleet, named)]),
        *_kinds_without_schema(fleet, (each for each in touched if each.lacks_schema and each.gap in named)).values(),
    ]


def old_gaps(head: Fleet, base: Fleet) -> set[Gap]:
    """The gaps that the base has too.

    A line that sums up releases or kinds counts as old even if its names or numbers change, since whatever the change
    touches gets a line of its own.
    """
    before, after = (
        {(cluster.name, each.api_version, each.kind) for cluster in fleet.summaries for each in cluster.schemaless}
        for fleet in (base, head)
    )
    new = {api_version for _, api_version, _ in after - before}
    kinds = (gap for api_version, gap in _kinds_without_schema(head).items() if api_version not in new)
    return {*unchecked(base), *old_grouped_gaps(head, base), *kinds}


def not_rendered(fleet: Fleet) -> list[Gap]:
    """For commands that only render, to which a missing schema means nothing."""
    return _with_fleet_in_brief([*fleet.all_gaps(), *grouped_gaps(fleet)])


def _with_fleet_in_brief(gaps: list[Gap]) -> list[Gap]:
    """The gaps of the fleet that this repository names are for its own check to list."""
    own = [each for each in gaps if not is_external(each.path)]
    reason = msg("some of the fleet's own charts, sources or variables were not seen, so what they bring is unknown")
    return own if len(own) == len(gaps) else [*own, Gap(FILE_NAME, reason)]


def coverage(
    head: Fleet, base: Fleet, unseen: Sequence[Finding] = (), left_open: int = 0, *, distinct: bool = False
) -> Coverage:
    """Each object counts once for each cluster or, with `distinct`, once. What a chart renders counts as its release.

    `unseen` is what rules could not look at, and `left_open` counts what the comparison could not judge.
    """
    changed, missed, removed, broken = set[Hashable](), set[Hashable](), set[Hashable](), set[Hashable]()
    is_out_of_sight, shared = False, shared_manifests(cluster_changes(head, base).values() if distinct else ())
    for name, change in cluster_changes(head, base).items():
        unjudged = {each.subject for each in unchecked_objects(change)}
        objects = {each for each in change.altered if not isinstance(each, ChartObject)}
        objects.update(unjudged, (each.declaration for each in touched_releases(change)))
        if ids := {each.subject for each in unseen if each.cluster == name}:
            named = (each for each in (*change.altered, *objects) if each.id in ids)
            unjudged.update(each.maker if isinstance(each, ChartObject) else each for each in named)
        hidden = set(out_of_sight(change))
        gone = {each for each in change.only_in_base if not isinstance(each, ChartObject)} - hidden
        for total, own in ((changed, objects), (missed, objects & unjudged), (removed, gone)):
            total.update(shared.get(each.id, each.id) if distinct else (name, each) for each in own)
        is_out_of_sight = is_out_of_sight or bool(hidden)
        files = _broken_files(change.after.cluster) - _broken_files(change.before.cluster)
        broken.update(path if distinct else (name, path) for path in files)
    known = len(changed | (removed or broken))  # a document that breaks is also removed
    # A changed file whose effect is out of sight counts as one object.
    unknown = len({each.path for each in unchecked_files(head, base)}) or int(is_out_of_sight and not missed)
    return Coverage(known + unknown + left_open, known - len(missed))


def out_of_sight(change: ClusterChange) -> list[Object]:
    """The objects of the base that the head may or may not still have."""
    gone = (each for each in change.only_in_base if not isinstance(each, ChartObject))
    return [each for each in gone if change.why_unseen(each) and not _is_behind_new_failure(each, change)]


def unchecked_files(head: Fleet, base: Fleet) -> list[Gap]:
    """The changed files whose effect is out of sight."""
    known = set(base.all_gaps())
    new = [gap for gap in head.all_gaps() if gap not in known and not gap.hides]
    changed = set(head.tree.changed_since(base.tree, (*YAML_SUFFIXES, *FILE_NAMES))) if new else set()
    found = {gap.path: gap for gap in reversed(new) if gap.path in changed}
    for paths, reason in _hidden_changes(head, base):
        found |= {path: Gap(path, reason) for path in paths if path not in found}
    return list(found.values())


def gaps_of_fleet(fleet: Fleet) -> list[Gap]:
    """Why the fleet that the settings name, or one of its clusters, was not used."""
    return [each for each in fleet.gaps if each.path == FILE_NAME]


def moved_submodules(head: Tree, base: Tree) -> list[Gap]:
    """Flux takes them only for a source that asks for them."""
    moved = [name for name, commit in head.submodules.items() if base.submodules.get(name) != commit]
    if not moved or not any("recurseSubmodules" in file.text.chars for file in head.yaml_files()):
        return []
    return [Gap(name, msg("this change moves a submodule, and preflux reads none")) for name in moved]


def _is_behind_new_failure(old: Object, change: ClusterChange) -> bool:
    """Such an object counts as examined, since the failure is a finding."""
    head = change.after
    return any(head.fails(owner) and head.why_it_sees_less(owner, change.before) for owner in old.owner.lineage())


def _broken_files(cluster: Cluster) -> set[str]:
    faults = (failure.fault for failure in cluster.failures)
    return {each.file.path for each in faults if isinstance(each, BrokenDocument) and not each.document.root}


def _hidden_changes(head: Fleet, base: Fleet) -> list[tuple[list[str], Message]]:
    return [
        (_unread_changes(head, base), msg("this file changes, but preflux found no cluster that uses it")),
        (
            _changes_without_effect(head, base, attrgetter("faults")),
            msg("a build that was already broken hides the effect of this changed file"),
        ),
        (
            _changes_without_effect(head, base, attrgetter("unseen")),
            msg("this changed file may act on objects that preflux could not see"),
        ),
    ]


def _unexamined_files(head: Fleet, base: Fleet) -> Iterator[Gap]:
    for paths, reason in _hidden_changes(head, base):
        for at, path in enumerate(paths[:MOST_NAMED], 1):
            others = msg(", and {} more", len(paths) - at) if at == MOST_NAMED < len(paths) else msg("")
            yield Gap(path, msg("{}{}", reason, others))


def _kinds_without_schema(fleet: Fleet, named: Iterable[UncheckedObject] = ()) -> dict[str, Gap]:
    """One for each API version, unless all its objects are named in lines of their own."""
    listed = Counter(each.subject.api_version for each in named if not is_external(each.gap.path))
    schemaless, gaps = (each for cluster in fleet.summaries for each in cluster.schemaless), {}
    for api_version, groups in sorted(grouped(schemaless, lambda each: each.api_version).items()):
        kinds, total = listing(sorted({each.kind for each in groups}), most=20), sum(each.count for each in groups)
        count = msg("1 object") if total == 1 else msg("{} objects", total)
        reason = msg("no schema for {} of {} ({})", kinds, api_version, count)
        if listed[api_version] < total:
            gaps[api_version] = Gap(min(each.home for each in groups), reason)
    return gaps


def _unread_changes(head: Fleet, base: Fleet) -> list[str]:
    """Manifests that are added, edited or deleted, and that no build reads."""
    deleted = [file for path, file in base.tree.files.items() if path not in head.tree.files]
    changed = [head.tree.files[path] for path in head.tree.changed_since(base.tree)]
    if all(file.path in head.files_read for file in changed) and all(file.path in base.files_read for file in deleted):
        return []
    ours = files_of_settings(head.tree) | files_of_settings(base.tree)
    deleted, changed = ([file for file in files if file.path not in ours] for files in (deleted, changed))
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


def _changes_without_effect(head: Fleet, base: Fleet, lacks: Callable[[Built], object]) -> list[str]:
    """Files of a build that lacks a part before and after the change, if their edit shows in no object."""
    layouts = {}
    for change in changes(head, base):
        for owner in change.after.cluster.kustomizations:
            earlier = change.before.owner_like(owner)
            if owner.built and lacks(owner.built) and earlier and earlier.built and lacks(earlier.built):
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
        if not _says_the_same(head.tree.files[path], base.tree.files.get(path))
    ]


def _says_the_same(file: File, earlier: File | None) -> bool:
    """Only comments or layout differ."""
    if not earlier or not file.path.endswith(YAML_SUFFIXES) or _is_broken(file) or _is_broken(earlier):
        return False
    return is_same(*([to_data(each.root) for each in it.blob.documents] for it in (file, earlier)))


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
    """A manifest, a kustomization, a part of a chart, or what an unread kustomization names, such as a patch."""
    charts = (each for each in ancestors(file.path) if clamp(f"{each}/Chart.yaml") in tree.files)
    if any(posixpath.relpath(file.path, each).partition("/")[0] in _OF_A_CHART for each in charts):
        return True
    if posixpath.basename(file.path) in FILE_NAMES or _is_for_a_cluster(file):
        return True
    return any(
        posixpath.relpath(file.path, directory) in tree.files[name].text.chars
        for directory in ancestors(file.path)
        for name in kustomization_files(tree, directory)
        if name not in read
    )
