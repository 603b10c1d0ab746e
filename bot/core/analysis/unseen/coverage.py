"""The counts of a report, and its list of what was not checked."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.analysis.report import Coverage, Stats
from bot.core.analysis.unseen.chart_gaps import MOST_NAMED, grouped_gaps, is_examined, named_gaps, touched_releases
from bot.core.analysis.unseen.unexamined import changes_behind_old_faults, unread_changes
from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import Gap, source_file_of
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import FLUX_SOURCES, Object, Reference
from bot.core.memo import grouped
from bot.core.message import listing, msg
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.model.flux_objects import owner_id
from bot.core.source.tree import YAML_SUFFIXES
from bot.core.source.values import value_at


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
                source = Reference.read(value_at(each.data, "spec", "sourceRef"), each.namespace)
                yield from [each] if each in change.altered or source in sources else []


def _broken_files(cluster: Cluster) -> set[str]:
    faults = (failure.fault for failure in cluster.failures)
    return {each.file.path for each in faults if isinstance(each, BrokenDocument) and not each.document.root}


def _unseen_changes(head: Fleet, base: Fleet) -> int:
    """Changed files whose effect is out of sight count as one object each."""
    with_new_gap = {gap.path for gap in set(head.all_gaps()) - set(base.all_gaps()) if not gap.hides}
    hidden = with_new_gap.intersection(head.tree.changed_since(base.tree, YAML_SUFFIXES))
    return len({*hidden, *unread_changes(head, base), *changes_behind_old_faults(head, base)})


def _unexamined_files(head: Fleet, base: Fleet) -> Iterator[Gap]:
    for paths, reason in (
        (unread_changes(head, base), msg("no build that preflux ran reads")),
        (changes_behind_old_faults(head, base), msg("a build that was already broken hides the effect of")),
    ):
        for at, path in enumerate(paths[:MOST_NAMED], 1):
            others = msg(", and {} more", len(paths) - at) if at == MOST_NAMED < len(paths) else msg("")
            yield Gap(path, msg("{} this changed file{}", reason, others))


def _has_schema(rendered: Object, cluster: Cluster) -> bool:
    return cluster.catalog.schema(rendered.api_version, rendered.kind) is not None


def _kinds_without_schema(fleet: Fleet) -> Iterator[Gap]:
    by_version = grouped(
        (each for cluster in fleet.summaries for each in cluster.schemaless), lambda it: it.api_version
    )
    for api_version, groups in sorted(by_version.items()):
        kinds, total = listing(sorted({each.kind for each in groups}), most=20), sum(each.count for each in groups)
        count = msg("1 object") if total == 1 else msg("{} objects", total)
        yield Gap(min(each.home for each in groups), msg("no schema for {} of {} ({})", kinds, api_version, count))
