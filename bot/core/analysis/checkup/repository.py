"""A repository's settings, its clusters and their versions, and how preflux came by each."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.analysis.checkup.observation import Observation, Section
from bot.core.analysis.checkup.remedies import out_of_sight
from bot.core.analysis.checkup.versions import versions_of
from bot.core.analysis.context import Context
from bot.core.analysis.masking.secrets import Secrets
from bot.core.analysis.unseen.coverage import unchecked
from bot.core.flux.entry.point import Basis, Root
from bot.core.flux.fleet import Cluster
from bot.core.flux.gaps import home_of
from bot.core.flux.walk import walk
from bot.core.flux.workshop import Workshop
from bot.core.prose import Prose, listing, say
from bot.core.rules import invalid_settings
from bot.core.schemas.releases import Certainty
from bot.core.settings.model import FILE_NAME
from bot.core.settings.read import settings_of
from bot.core.source.tree import Tree
from bot.core.store import Store

_REASONS = {
    Basis.GUESSED: say("nothing else renders it"),
    Basis.BY_HAND: say("it has Flux Kustomizations that seem to be applied by hand"),
    Basis.LOOSE: say("it is an outermost kustomization"),
}


def check_repository(tree: Tree, context: Context) -> list[Section]:
    """It builds every cluster, and judges no manifest. With no cluster, there is one section."""
    settings = settings_of(tree)
    settings = replace(settings, entries=tuple(context.entries) or settings.entries)
    store = Store(context.cache)
    workshop = Workshop.of(store, context.trusting(tree).remote(store), context.repository_urls, context.on_build)
    fleet = walk(tree, workshop, settings)
    named_by = "--entry" if context.entries else FILE_NAME
    secrets = Secrets(fleet)
    gaps = [replace(gap, reason=secrets.prose(gap.reason)) for gap in unchecked(fleet)]

    complaints = invalid_settings.RULE.check(fleet)
    found = [Observation("mend", say("{}: {}", FILE_NAME, secrets.prose(each.message))) for each in complaints]
    for cluster in fleet.clusters:
        found.append(_cluster(cluster, named_by if cluster.name in settings.entries else None))
    if not fleet.clusters:
        why = tuple(say("{}: {}", gap.path, gap.reason) for gap in gaps)
        remedy = say("give the repository's root as PATH, or list {} in {}", "entries", FILE_NAME)
        found.append(Observation("mend", say("found no cluster, so nothing would be checked"), remedy, why))
        return [Section("Clusters", tuple(found))]
    versions = [each for cluster in fleet.clusters for each in versions_of(cluster)]
    return [Section("Clusters", tuple(found)), Section("Versions", tuple(_merged(versions))), out_of_sight(gaps)]


def _cluster(cluster: Cluster, named_by: str | None) -> Observation:
    entry, root = cluster.root.entry, cluster.root.kustomization
    details = (*_source(cluster.root),)
    if named_by:
        how = say("is named by {}", named_by)
    elif entry.location:
        kind = say("the Flux Operator's sync path") if entry.instance else say("the root Kustomization")
        how = say("is declared by {} in {}", kind, entry.location.file.path)
    elif entry.basis is Basis.NAMED:
        how = say("holds the files of {}", "flux bootstrap")
    elif not root.is_assumed:
        how = say("is applied by its own Kustomization in {}", home_of(root))
    else:
        level = say("a guess" if cluster.root.certainty is Certainty.ASSUMED else "inferred")
        remedy = say("if that is wrong, list the right directories under {} in {}", "entries", FILE_NAME)
        fact = say("{} is {}: {} ({})", cluster.name, level, _REASONS[entry.basis], _size(cluster))
        return Observation("note", fact, remedy, details)
    return Observation("ok", say("{} {} ({})", cluster.name, how, _size(cluster)), None, details)


def _source(root: Root) -> Iterator[Prose]:
    if root.source_certainty is Certainty.INFERRED:
        yield say("its source is inferred: {} is this repository, by its paths or its address", str(root.source))
    elif root.source_certainty is Certainty.ASSUMED and root.entry.basis is not Basis.LOOSE:
        yield say("its source is a guess: nothing shows that {} is this repository", str(root.source))


def _size(cluster: Cluster) -> Prose:
    return say("Kustomizations: {}, objects: {}", cluster.outline.built, cluster.outline.objects)


def _merged(observations: list[Observation]) -> Iterator[Observation]:
    """What holds for several clusters is said once, with their names."""
    names: dict[Observation, list[Prose]] = {}
    for each in observations:
        names.setdefault(replace(each, details=()), []).extend(each.details)
    for each, clusters in names.items():
        yield replace(each, fact=say("{}: {}", listing(clusters), each.fact)) if clusters else each
