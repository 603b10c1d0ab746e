"""From a Tree to a Fleet: finds every cluster, and walks each."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from msgspec.structs import replace

from bot.core.flux.artifact.archiver import Archiver, WatchedArchiver
from bot.core.flux.artifact.external_sources import ExternalSources
from bot.core.flux.cluster_walk import ClusterWalk, Tools
from bot.core.flux.entry.point import Basis, Entry, Root
from bot.core.flux.entry.search import Search
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.schema_locations import with_located_schemas
from bot.core.flux.summary import ClusterSummary
from bot.core.flux.toolchain import Toolchain
from bot.core.flux.trace.locator import Tracer
from bot.core.message import Message, msg
from bot.core.settings.model import Settings
from bot.core.source.read_tracker import ReadTracker
from bot.core.source.tree import ROOT, Tree

_BUILDS_AT_ONCE = (os.cpu_count() or 1) + 2
"""More than the cores, since staging waits for the disk."""

Resting = Callable[[Entry, Settings], ClusterSummary | None]
"""Gives the outline of a cluster that need not be walked."""


def walk(
    tree: Tree,
    toolchain: Toolchain,
    settings: Settings,
    resting: Resting | None = None,
    before: Sequence[ClusterSummary] = (),
) -> Fleet:
    """`before` has the clusters of the base, if there is one."""
    walked: dict[ClusterSummary, Cluster] = {}

    def visit(entry: Entry) -> ClusterSummary:
        if resting and (summary := resting(entry, settings)):
            return summary
        watch = ReadTracker(read={entry.location.file.path} if entry.location else set())
        watched = replace(tools, archiver=WatchedArchiver(tools.archiver, watch))
        cluster = ClusterWalk(entry, watched, settings.stated_for(entry.directory)).run()
        cluster = with_located_schemas(cluster, settings.schemas, watch.over(tree), toolchain.remote)
        cluster = replace(cluster, assumptions=(*_guesses(cluster.root), *cluster.assumptions), watch=watch)
        walked[cluster.summary] = cluster
        return cluster.summary

    with ThreadPoolExecutor(_BUILDS_AT_ONCE) as pool:
        tools = Tools(Archiver(tree), ExternalSources(toolchain.remote), toolchain, pool)
        search = Search(tools.archiver, toolchain.kustomize, lambda entries: list(map(visit, entries)))
        found = search.named(settings.entries) if settings.entries else search.unaided(before)
        found += search.named([name for name in settings.more_entries if name not in {each.name for each in found}])
    found.sort(key=lambda each: each.name)
    return Fleet(
        tree,
        tuple(walked[each] for each in found if each in walked),
        (*search.gaps,),
        Tracer(toolchain.kustomize),
        (*search.stranded,),
        tuple(each for each in found if each not in walked),
        cache(partial(walk, tree, toolchain, settings, None, before)),
    )


def _guesses(root: Root) -> Iterator[Message]:
    entry = root.entry
    if entry.artifact_root != ROOT:
        yield msg("{} is taken for the top of the artifact, since the paths start there", entry.artifact_root)
    if entry.basis is Basis.LOOSE:
        yield msg("no Flux Kustomization here applies this tree, so its outermost kustomizations were built")
    elif entry.basis is Basis.BY_HAND:
        yield msg("{} is taken to be applied by hand, since no kustomization lists it", entry.directory)
    elif entry.basis is Basis.GUESSED and root.kustomization.is_assumed:
        yield msg("{} is taken for an entry point, since nothing else renders it", entry.directory)
