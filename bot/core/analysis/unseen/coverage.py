"""The counts of a report, and its list of what was not checked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from bot.core.analysis.report import Coverage, Stats
from bot.core.analysis.tree_result import key_of
from bot.core.analysis.unseen.chart_gaps import MOST_NAMED, grouped_gaps, is_examined, named_gaps, touched_releases
from bot.core.analysis.unseen.unbuilt import maybe_still_held, touched_unbuilt
from bot.core.analysis.unseen.unexamined import changes_behind_old_faults, unread_changes
from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.fleet import Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import Object
from bot.core.flux.summary import Gap
from bot.core.message import listing, msg
from bot.core.source.tree import YAML_SUFFIXES
from bot.core.source.values import is_same


def stats(fleet: Fleet) -> Stats:
    summaries = fleet.summaries
    clusters = sum(each.is_cluster for each in summaries)
    built, objects = sum(each.built for each in summaries), sum(each.objects for each in summaries)
    return Stats(clusters, built, objects, len(summaries) - clusters)


def unchecked(fleet: Fleet, base: Fleet | None = None) -> list[Gap]:
    """With a base, what the change touches comes first."""
    named = named_gaps(fleet, base) if base else []
    unbuilt = dict.fromkeys(
        Gap(home_of(each), msg("this change touches {} or its source, but it was not built", each.title))
        for each in (touched_unbuilt(fleet, base) if base else ())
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
    before = {key_of(each): each.data for each in base.affected_objects()}
    releases = {each.declaration: each for each in touched_releases(head, base)}
    unrendered = {each for each, release in releases.items() if not is_examined(release, base)}
    unrendered.update(touched_unbuilt(head, base))
    touched = releases.keys() | unrendered
    changed = [
        each for each in head.affected_objects() if not is_same(before.get(key_of(each)), each.data) or each in touched
    ]
    removed = len(before.keys() - set(map(key_of, head.affected_objects())) - maybe_still_held(head, base))
    checked = sum(not each.in_doubt and each not in unrendered and _has_schema(each, head) for each in changed)
    known = removed or len(_broken_files(head) - _broken_files(base))  # a document that breaks is also removed
    return Coverage(len(changed) + known + _unseen_changes(head, base), checked + known)


def _broken_files(fleet: Fleet) -> set[tuple[str, str]]:
    faults = ((cluster.name, failure.fault) for cluster in fleet.affected for failure in cluster.failures)
    return {
        (name, fault.file.path)
        for name, fault in faults
        if isinstance(fault, BrokenDocument) and not fault.document.root
    }


def _unseen_changes(head: Fleet, base: Fleet) -> int:
    """Changed files whose effect is out of sight count as one object each."""
    with_new_gap = {gap.path for gap in set(head.all_gaps()) - set(base.all_gaps()) if not gap.hides}
    blinded = with_new_gap.intersection(head.tree.changed_since(base.tree, YAML_SUFFIXES))
    return len({*blinded, *unread_changes(head, base), *changes_behind_old_faults(head, base)})


def _unexamined_files(head: Fleet, base: Fleet) -> Iterator[Gap]:
    for paths, reason in (
        (unread_changes(head, base), msg("no build that preflux ran reads")),
        (changes_behind_old_faults(head, base), msg("a build that was already broken hides the effect of")),
    ):
        for at, path in enumerate(paths[:MOST_NAMED], 1):
            others = msg(", and {} more", len(paths) - at) if at == MOST_NAMED < len(paths) else msg("")
            yield Gap(path, msg("{} this changed file{}", reason, others))


def _has_schema(rendered: Object, fleet: Fleet) -> bool:
    return fleet.cluster_of(rendered.owner).catalog.schema(rendered.api_version, rendered.kind) is not None


def _kinds_without_schema(fleet: Fleet) -> Iterator[Gap]:
    by_version = defaultdict(list)
    for each in (each for cluster in fleet.summaries for each in cluster.schemaless):
        by_version[each.api_version].append(each)
    for api_version, groups in sorted(by_version.items()):
        kinds, total = listing(sorted({each.kind for each in groups}), most=20), sum(each.count for each in groups)
        count = msg("1 object") if total == 1 else msg("{} objects", total)
        yield Gap(min(each.home for each in groups), msg("no schema for {} of {} ({})", kinds, api_version, count))
