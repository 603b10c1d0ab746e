"""From a Tree to a Fleet: finds every cluster, and walks each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

from msgspec.structs import replace

from bot.core.flux.artifact.archiver import Archiver, TrackedArchiver
from bot.core.flux.artifact.fleet_repository import FleetRepository
from bot.core.flux.cluster_walk import ClusterWalk
from bot.core.flux.entry.entry_search import EntrySearch
from bot.core.flux.entry.fleet_entries import FleetEntries
from bot.core.flux.entry.point import Basis, EntryPoint, Root
from bot.core.flux.fleet import Cluster, ClusterSummary, Fleet
from bot.core.flux.schema_locations import with_fetched_schemas
from bot.core.flux.toolchain import CORES, Toolchain
from bot.core.message import Message, msg
from bot.core.settings.model import Settings
from bot.core.source.read_tracker import ReadTracker
from bot.core.source.tree import ROOT, Tree, is_within

Known = Callable[[Sequence[EntryPoint], Settings], Mapping[str, ClusterSummary]]
"""Gives, by name, the summaries of those clusters that need not be walked now."""


def walk(
    tree: Tree,
    toolchain: Toolchain,
    settings: Settings,
    known: Known | None = None,
    before: Sequence[ClusterSummary] = (),
    *,
    finds_others: bool = False,
    is_narrowed: bool = False,
) -> Fleet:
    """`before` has the clusters of the base, if there is one. With `finds_others`, `entries` leaves out no cluster.

    If it `is_narrowed` to its `entries`, one that the fleet deploys stands for those of the fleet's clusters that do.
    """
    archiver, of_fleet = Archiver(tree), FleetEntries(settings, toolchain)
    settings = of_fleet.settings
    entry_of: dict[ClusterSummary, EntryPoint] = {}
    walked: dict[EntryPoint, Cluster] = {}

    def load(entries: Sequence[EntryPoint]) -> list[Cluster]:
        if wanted := [each for each in entries if each not in walked]:
            # There are more threads than cores, since staging waits for the disk, and a cluster for its builds.
            with ThreadPoolExecutor(CORES + 2) as pool, ThreadPoolExecutor(CORES + 1) as threads:
                clusters = threads.map(lambda entry: walk_cluster(entry, archiver, toolchain, settings, pool), wanted)
                walked.update(zip(wanted, clusters, strict=True))
        return [walked[each] for each in entries]

    def visit(entries: Sequence[EntryPoint]) -> list[ClusterSummary]:
        given = known(entries, settings) if known else {}
        load([each for each in entries if each.directory not in given])
        summaries = [given.get(each.directory) or walked[each].summary for each in entries]
        entry_of.update(zip(summaries, entries, strict=True))
        return summaries

    deploying = of_fleet.deploying(visit(of_fleet.entries)) if of_fleet.entries else []
    directories, deploying = (
        _narrowed(settings.entries, deploying, before) if is_narrowed else (settings.entries, deploying)
    )
    search = EntrySearch(archiver, toolchain, visit, deploying)
    found = search.named(directories) if settings.entries else search.unaided(before)
    found += search.named([name for name in settings.more_entries if name not in {each.name for each in found}])
    if finds_others and settings.entries:
        named = {each.name for each in found}
        found += [each for each in search.unaided(before) if each.name not in named and each.is_cluster]
    found = sorted([*found, *deploying], key=lambda each: each.name)
    entries = {each.name: entry_of[each] for each in found}
    return Fleet(
        tree,
        settings,
        toolchain.tracer,
        tuple(walked[entry] for entry in entries.values() if entry in walked),
        tuple(each for each in found if entry_of[each] not in walked),
        entries,
        lambda names: load([entries[name] for name in names]),
        (*of_fleet.gaps, *search.gaps),
        (*search.stranded,),
        walked=walked.values(),
    )


def _narrowed(
    entries: Sequence[str], of_fleet: list[ClusterSummary], before: Sequence[ClusterSummary]
) -> tuple[Sequence[str], list[ClusterSummary]]:
    """The entries that the fleet does not deploy, and its clusters that deploy the others, or did so in the base."""
    names = {each.name for each in of_fleet}
    files = [(each.name, path) for each in (*of_fleet, *before) if each.name in names for path in each.files]
    readers = {entry: {name for name, path in files if is_within(path, entry)} for entry in entries}
    kept = set[str]().union(*readers.values())
    return [entry for entry in entries if not readers[entry]], [each for each in of_fleet if each.name in kept]


def walk_cluster(
    entry: EntryPoint, archiver: Archiver, toolchain: Toolchain, settings: Settings, pool: Executor
) -> Cluster:
    tracker = ReadTracker(read={entry.location.file.path} if entry.location else set())
    tracked = TrackedArchiver(archiver, tracker)
    cluster = ClusterWalk(entry, tracked, toolchain, settings.stated_for(entry.directory), pool).run()
    with_schemas = tracked.repository
    if entry.fleet_digest and not settings.schemas and isinstance(fleet := toolchain.fleet(), FleetRepository):
        settings, with_schemas = replace(settings, schemas=fleet.settings.schemas), fleet.tree
    cluster = with_fetched_schemas(cluster, settings, with_schemas, toolchain.remote)
    return replace(cluster, assumptions=(*_guesses(cluster.root), *cluster.assumptions), tracker=tracker)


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
