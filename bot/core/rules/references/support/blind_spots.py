"""Which parts of a cluster were not seen, and whether one of them may hold an object."""

from __future__ import annotations

from functools import cached_property

from msgspec import Struct

from bot.core.flux.build.layout import RESOURCE_FIELDS, Blocker
from bot.core.flux.build.result import BlockedStep, BrokenDocument, FailedStep
from bot.core.flux.fleet import Cluster, Failure, MissingPath
from bot.core.flux.objects import FLUX_KUSTOMIZE, MadeObject, Reference, shown
from bot.core.memo import once_for_each
from bot.core.model.flux_objects import is_release, owner_id
from bot.core.rules.references.support.makers import made_by
from bot.core.rules.references.support.written import files_that_may_hold
from bot.core.rules.shared.paths import respelt
from bot.core.source.tree import ROOT, Tree, is_within
from bot.core.source.values import mapping_at, text_at


class Unseen(Struct, frozen=True):
    """Something that applies objects which preflux did not see."""

    id: str
    only_in: str = ""
    """The namespace that all its objects get, if one is set."""
    likely_in: str = ""
    may_read_tree: bool = False
    source: Reference | None = None
    """What it needs before it can apply anything."""
    listed_in: str = ""
    """For a remote base, the directory of the kustomization that lists it."""


class BlindSpots:
    def __init__(self, cluster: Cluster) -> None:
        roots = [each for each in cluster.kustomizations if each.is_root]
        self.is_partial = cluster.root.kustomization.is_tentative
        """It is only a part of a cluster whose rest is kept elsewhere."""
        self.unseen = _unseen_parts(cluster, {each.namespace for each in roots})
        self.is_cut_short = any(map(_cuts_short, cluster.failures))
        """A fault keeps whole files from being read."""
        self._failures = cluster.failures
        self.broken = {each.owner.id for each in cluster.failures}
        layouts = [each.built.layout for each in cluster.kustomizations if each.built and each.built.faults]
        self._half_read = {path for layout in layouts for path in layout.files}
        self._read = cluster.files.keys()
        self._rendered = {(each.kind, each.name, each.owner.id) for each in cluster.objects}

    @cached_property
    def _lacks_files(self) -> bool:
        return any(map(_lacks_file, self._failures))

    def hides_in_tree(self, target: Reference, tree: Tree) -> bool:
        """Whether it is written in a file that a broken or unbuilt Kustomization may apply."""
        may_read_more = self.is_cut_short or any(each.may_read_tree for each in self.that_may_hold(target))
        if not may_read_more and not self.broken:
            return False
        survived = any((target.kind, target.name, owner) in self._rendered for owner in self.broken)
        return any(
            (file.path in self._half_read and not survived) or (may_read_more and file.path not in self._read)
            for file in files_that_may_hold(target, tree)
        )

    def may_hold(self, target: Reference) -> bool:
        return self.is_partial or bool(self.that_may_hold(target)) or self._lacks_files

    def that_may_hold(self, target: Reference) -> list[Unseen]:
        return [each for each in self.unseen if each.only_in in ("", _home(target)) and each.source != target]

    def probably_hold(self, target: Reference, users: set[str]) -> bool:
        """Whether something unseen is aimed at its namespace, or is listed above one of the files that want it."""
        return self.is_partial or any(
            _home(target) in (each.only_in, each.likely_in)
            or (each.listed_in and any(is_within(path, each.listed_in) for path in users))
            for each in self.that_may_hold(target)
        )


def _home(target: Reference) -> str:
    return target.name if target.kind == "Namespace" else target.namespace


def _unseen_parts(cluster: Cluster, shared_namespaces: set[str]) -> list[Unseen]:
    walked = {each.id for each in cluster.kustomizations}
    hidden = {gap.hides for gap in cluster.gaps}
    expanded = {each.maker for each in cluster.objects if isinstance(each, MadeObject)}
    # What a chart's Flux Kustomizations and ResourceSets apply is not followed.
    expanded |= {
        release.declaration
        for release in cluster.releases
        if release.objects is not None and not any(each.in_doubt or "fluxcd" in each.group for each in release.objects)
    }
    parts = []
    for owner in cluster.kustomizations:
        for step in (blocked.step for blocked in (owner.built.unseen if owner.built else ())):
            if step is None or step.field in (*RESOURCE_FIELDS, "components", "generators"):
                directory = step.directory if step else ROOT
                parts.append(
                    Unseen(f"{owner.id} {directory}", _known(owner.spec, "targetNamespace"), listed_in=directory)
                )
    for each in cluster.objects:
        spec = mapping_at(each.data, "spec")
        tenant = "" if each.namespace in shared_namespaces else each.namespace
        if each.is_flux_kustomization and owner_id(each) not in walked:
            source = Reference.read(spec.get("sourceRef"), each.namespace)
            may_be_ours = bool(hidden - {None}) or source.kind != "GitRepository"
            parts.append(Unseen(each.id, _known(spec, "targetNamespace"), tenant, may_be_ours, source))
        elif (
            each.kind == "ResourceSet"
            and each not in expanded
            and any(made.kind == "Kustomization" for made in made_by(each))
        ):
            parts.append(Unseen(each.id, likely_in=tenant, may_read_tree=True))
        # A team's own chart is the kind that makes Flux's objects.
        elif is_release(each) and each not in expanded:
            source = Reference.read(mapping_at(spec, "chart", "spec", "sourceRef"), each.namespace)
            if source.kind == "GitRepository":
                parts.append(Unseen(each.id, source=source))
    return parts


def _known(spec: object, key: str) -> str:
    return "" if "$" in shown(spec, key) else text_at(spec, key)


def _cuts_short(failure: Failure) -> bool:
    fault = failure.fault
    if isinstance(fault, BrokenDocument):
        return fault.step is None or FLUX_KUSTOMIZE in fault.file.text.chars
    return isinstance(fault, BlockedStep | FailedStep | MissingPath)


def _lacks_file(failure: Failure) -> bool:
    """A file that is listed and is nowhere, under any spelling, may have held anything."""
    fault, built = failure.fault, failure.owner.built
    if isinstance(fault, MissingPath):
        return respelt(fault.path, ROOT, list(fault.artifact.directories)) is None
    if isinstance(fault, BlockedStep) and built and fault.obstacle.blocker is not Blocker.UNREADABLE:
        name, artifact = fault.obstacle.name, built.layout.artifact
        return respelt(name, ROOT, [*artifact.files, *artifact.directories]) in (None, name)
    return False


blind_spots_of = once_for_each(BlindSpots)
