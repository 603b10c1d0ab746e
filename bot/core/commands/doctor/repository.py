"""A repository's settings, its clusters and their versions, and how preflux came by each."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.analysis.context import Context
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.unseen.coverage import unchecked
from bot.core.commands.doctor.observation import Observation, Section
from bot.core.commands.doctor.unchecked import out_of_sight
from bot.core.disk_cache import DiskCache
from bot.core.flux.entry.point import Basis, Root
from bot.core.flux.fleet import Cluster
from bot.core.flux.gaps import home_of
from bot.core.flux.installation import other_kustomize
from bot.core.flux.toolchain import Toolchain
from bot.core.flux.walk import walk
from bot.core.kube.schemas.releases import FLUX, KUBERNETES, Certainty
from bot.core.message import Message, listing, msg
from bot.core.rules import invalid_settings
from bot.core.settings.model import FILE_NAME
from bot.core.settings.read import settings_of
from bot.core.source.tree import Tree

_REASONS = {
    Basis.GUESSED: msg("nothing else renders it"),
    Basis.BY_HAND: msg("it has Flux Kustomizations that seem to be applied by hand"),
    Basis.LOOSE: msg("it is an outermost kustomization"),
}


def check_repository(tree: Tree, context: Context) -> list[Section]:
    """It builds every cluster, and runs no rule on them. With no cluster, there is one section."""
    settings = settings_of(tree)
    settings = replace(settings, entries=tuple(context.entries) or settings.entries)
    store = DiskCache(context.cache)
    toolchain = Toolchain(store, context.trusting(tree).remote(store), context.repository_urls, context.on_build)
    fleet = walk(tree, toolchain, settings)
    named_by = "--entry" if context.entries else FILE_NAME
    secrets = Secrets(fleet)
    gaps = [replace(gap, reason=secrets.prose(gap.reason)) for gap in unchecked(fleet)]

    complaints = invalid_settings.check(fleet)
    found = [Observation("mend", msg("{}: {}", FILE_NAME, secrets.prose(each.message))) for each in complaints]
    found += [_cluster(each, named_by if each.name in settings.entries else None) for each in fleet.affected]
    if not fleet.affected:
        why = tuple(msg("{}: {}", gap.path, gap.reason) for gap in gaps)
        remedy = msg("give the repository's root as PATH, or list {} in {}", "entries", FILE_NAME)
        found.append(Observation("mend", msg("found no cluster, so nothing would be checked"), remedy, why))
        return [Section("Clusters", tuple(found))]
    versions = [each for cluster in fleet.affected for each in _versions_of(cluster)]
    return [Section("Clusters", tuple(found)), Section("Versions", tuple(_merged(versions))), out_of_sight(gaps)]


def _cluster(cluster: Cluster, named_by: str | None) -> Observation:
    entry, root = cluster.root.entry, cluster.root.kustomization
    details = (*_source(cluster.root),)
    size = msg("Kustomizations: {}, objects: {}", cluster.summary.built, cluster.summary.objects)
    if named_by:
        how = msg("is named by {}", named_by)
    elif entry.location:
        kind = msg("the Flux Operator's sync path") if entry.instance else msg("the root Kustomization")
        how = msg("is declared by {} in {}", kind, entry.location.file.path)
    elif entry.basis is Basis.NAMED:
        how = msg("holds the files of {}", "flux bootstrap")
    elif not root.is_assumed:
        how = msg("is applied by its own Kustomization in {}", home_of(root))
    else:
        level = msg("a guess" if cluster.root.certainty is Certainty.ASSUMED else "inferred")
        remedy = msg("if that is wrong, list the right directories under {} in {}", "entries", FILE_NAME)
        fact = msg("{} is {}: {} ({})", cluster.name, level, _REASONS[entry.basis], size)
        return Observation("note", fact, remedy, details)
    return Observation("ok", msg("{} {} ({})", cluster.name, how, size), None, details)


def _source(root: Root) -> Iterator[Message]:
    if root.source_certainty is Certainty.INFERRED:
        yield msg("its source is inferred: {} is this repository, by its paths or its address", str(root.source))
    elif root.source_certainty is Certainty.ASSUMED and root.entry.basis is not Basis.LOOSE:
        yield msg("its source is a guess: nothing shows that {} is this repository", str(root.source))


def _merged(observations: list[Observation]) -> Iterator[Observation]:
    """What holds for several clusters is said once, with their names."""
    names: dict[Observation, list[Message]] = {}
    for each in observations:
        names.setdefault(replace(each, details=()), []).extend(each.details)
    for each, clusters in names.items():
        yield replace(each, fact=msg("{}: {}", listing(clusters), each.fact)) if clusters else each


def _versions_of(cluster: Cluster) -> Iterator[Observation]:
    """Of Flux and Kubernetes, and whether they are stated, inferred or assumed."""
    releases, where = cluster.installation.releases, (msg("{}", cluster.name),)
    for product in (FLUX, KUBERNETES):
        runs = releases.of(product)
        fact = msg("{}, {}", runs.named, runs.origin)
        if releases.is_ahead(product):
            fact = msg("{}; preflux knows up to {}", fact, product.named(product.newest))
            yield Observation("note", fact, msg("upgrade preflux"), where)
        elif runs.exact and runs.certainty is Certainty.STATED:
            yield Observation("ok", fact, None, where)
        else:
            yield Observation("note", fact, msg("set {} in {}", product.setting, FILE_NAME), where)
    yield from (Observation("note", each) for each in other_kustomize(cluster.installation, cluster.name))
