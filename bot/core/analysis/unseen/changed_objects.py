"""The objects that a change touches and that could not be checked, each with the reason."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from bot.core.analysis.unseen.chart_gaps import is_examined, touched_releases, touches
from bot.core.flux.build.layers import BUILD_FIELDS
from bot.core.flux.fleet import Cluster
from bot.core.flux.gaps import Gap, source_file_of
from bot.core.flux.helm.release import Release
from bot.core.flux.objects import FLUX_SOURCES, Object, Reference, shown
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.memo import once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange
from bot.core.model.flux_objects import owner_id
from bot.core.model.side import inputs_of
from bot.core.source.values import list_at, value_at

_SOURCE_KINDS = ("GitRepository", "OCIRepository", "Bucket", "HelmChart", "ExternalArtifact", "ArtifactGenerator")
_INPUT_KINDS = {"Kustomization", "ResourceSet", "ResourceSetInputProvider", "ConfigMap", "Secret", *_SOURCE_KINDS}
"""Of the objects that decide what a Flux Kustomization or a ResourceSet deploys."""


class UncheckedObject(Struct, frozen=True):
    subject: Object
    reason: Message
    hides_more: bool = True
    """What it deploys is out of sight, and not just its own fields."""
    lacks_schema: bool = False

    @property
    def gap(self) -> Gap:
        return Gap(source_file_of(self.subject), self.reason)


@once_for_each
def unchecked_objects(change: ClusterChange) -> list[UncheckedObject]:
    """What a chart renders counts as its HelmRelease."""
    cluster, touched = change.after.cluster, touched_releases(change)
    found = [_but(each.declaration, lack) for each in touched for lack in _lacks(each, change)]
    if any(each.kind in _INPUT_KINDS for pair in change.objects for each in pair.versions):
        found += _not_followed(change)
    for release in touched:
        made = (each for each in release.objects or () if each in change.altered and _is_more_than_labels(each, change))
        if kinds := {each.kind for each in made if not cluster.catalog.schema(each.api_version, each.kind)}:
            lack = msg("there is no schema for what changes in its {}", listing(sorted(kinds)))
            found.append(_but(release.declaration, lack, hides_more=False))
    for each in (each for each in cluster.objects if each in change.altered):
        if each.in_doubt:
            lack = msg("a patch or another file that preflux could not read may change it")
            found.append(_but(each, lack, hides_more=False))
        elif not cluster.catalog.schema(each.api_version, each.kind):
            reason = touches(each.title, msg("there is no schema for it in {}", each.api_version))
            found.append(UncheckedObject(each, reason, hides_more=False, lacks_schema=True))
    return sorted(found, key=lambda each: not each.hides_more)


def _but(subject: Object, lack: Message, *, hides_more: bool = True) -> UncheckedObject:
    return UncheckedObject(subject, touches(subject.title, lack), hides_more)


def _lacks(release: Release, change: ClusterChange) -> list[Message]:
    if is_examined(release, change):
        return list(release.caveats)
    return release.lacks() or [msg("what its chart renders was not checked")]


def _is_more_than_labels(new: Object, change: ClusterChange) -> bool:
    """Every bump relabels all objects of a chart, and metadata is checked without a schema."""
    old = change.earlier(new)
    return old is None or old.data | {"metadata": None} != new.data | {"metadata": None}


def _not_followed(change: ClusterChange) -> Iterator[UncheckedObject]:
    """The Flux objects that change, or whose inputs do, while what they deploy is out of sight."""
    after, objects = change.after, change.after.inventory.objects
    touched = {each.reference for pair in change.objects if not pair.unseen_because for each in pair.versions}
    derived = _derived_sources(objects, touched)
    providers = {each.namespace for each in touched if each.kind == "ResourceSetInputProvider"}
    for each in objects:
        if each.is_flux_kustomization and each.namespace:
            variables = list_at(each.data, "spec", "postBuild", "substituteFrom")
            inputs = {*inputs_of(each), *(Reference.read(it, each.namespace) for it in variables)}
            if (owner := after.owners.get(owner_id(each))) is None:
                if each in change.altered or inputs & touched or inputs & derived:
                    reason = msg("this change touches {} or its source, but preflux could not build it", each.title)
                    yield UncheckedObject(each, reason)
            elif owner.built and owner.built.unseen and _builds_otherwise(each, change):
                yield _but(each, msg("preflux could not read all that it deploys"))
        elif (each.group, each.kind) == (OPERATOR, "ResourceSet") and each not in after.cluster.expanded:
            has_other_inputs = each.namespace in providers and value_at(each.data, "spec", "inputsFrom")
            if each in change.altered or has_other_inputs:
                yield _but(each, msg("preflux could not work out which objects it makes"))
        elif derived and (release := after.releases.get(each)) and release.wanted.reference in derived:
            yield from (_but(each, lack) for lack in release.lacks())


def _builds_otherwise(new: Object, change: ClusterChange) -> bool:
    old, fields = change.earlier(new), (*BUILD_FIELDS, "path", "sourceRef", "postBuild")
    return old is None or any(value_at(old.data, "spec", it) != value_at(new.data, "spec", it) for it in fields)


def _derived_sources(objects: Sequence[Object], touched: set[Reference]) -> set[Reference]:
    """Those that are made from a touched one: by an ArtifactGenerator, or through a GitRepository's `include`."""
    found = set()
    for each in objects:
        if each.kind == "ArtifactGenerator":
            inputs = {Reference.read(it, each.namespace) for it in list_at(each.data, "spec", "sources")}
            names = (shown(it, "name") for it in list_at(each.data, "spec", "artifacts"))
            if each.reference in touched or inputs & touched:
                found |= {Reference("ExternalArtifact", each.namespace, name) for name in names}
        elif each.group == FLUX_SOURCES:
            included = (shown(it, "repository", "name") for it in list_at(each.data, "spec", "include"))
            if any(each.reference._replace(name=name) in touched for name in included):
                found.add(each.reference)
    return found


def why_not_followed(subject: Object, cluster: Cluster) -> list[Message]:
    """What the walk said when it passed over a Flux Kustomization, a part of its build, or a ResourceSet."""
    start = (msg("Kustomization {}", owner_id(subject)) if subject.is_flux_kustomization else subject.title).parts
    return [gap.reason for gap in cluster.gaps if gap.reason.parts[: len(start)] == start]
