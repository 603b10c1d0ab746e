"""Follows the Flux Kustomizations of one cluster, from its root, as each is rendered."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from concurrent.futures import Executor
from functools import partial
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from bot.core.errors import LimitError
from bot.core.flux.artifact.archiver import Archiver
from bot.core.flux.artifact.sources import Artifact, Sources
from bot.core.flux.build.layers import BUILD_FIELDS, kustomization_files
from bot.core.flux.build.layout import Blocker
from bot.core.flux.entry.directory_names import fixed_part
from bot.core.flux.entry.point import FLUX_SYSTEM, EntryPoint
from bot.core.flux.entry.root import files_to_build, find_root
from bot.core.flux.fleet import BadVariableName, Cluster, Failure, MissingPath, RefusedObject
from bot.core.flux.gaps import Gap, build_gaps, not_deployed, source_file_of
from bot.core.flux.helm.controller import not_rendered
from bot.core.flux.helm.follower import ChartFollower
from bot.core.flux.helm.release import ChartObject, is_helm_release
from bot.core.flux.installation import other_kustomize, read_installation
from bot.core.flux.misspelt import misspelt_field
from bot.core.flux.objects import Kustomization, Object, Reference, shown
from bot.core.flux.resource_sets.expansion import Operator
from bot.core.flux.resource_sets.member import OPERATOR, SetMember
from bot.core.flux.toolchain import Toolchain
from bot.core.flux.variables.gather import holders_of, with_variables
from bot.core.flux.variables.post_build import bad_variable_names
from bot.core.flux.variables.unknown import to_markers
from bot.core.flux.variables.writers import (
    NO_WRITERS,
    VARIABLES_WEBHOOK,
    Writers,
    adds_variables,
    is_written,
    writers_in,
)
from bot.core.kube.schemas.releases import Certainty
from bot.core.memo import once_for_each
from bot.core.message import Message, listing, msg
from bot.core.remote.results import Unavailable
from bot.core.settings.model import FILE_NAME, Stated
from bot.core.source.tree import ROOT, Tree, clamp, is_external, is_within
from bot.core.source.values import Unknown, leaves, mapping_at

MAX_KUSTOMIZATIONS = 5000
MAX_GENERATIONS = 20
MAX_WALKS = 3
_PARENTS_ONE_BY_ONE = 32


class _Hints(Struct, frozen=True):
    """What an earlier walk of the cluster found out too late."""

    writers: Writers = NO_WRITERS
    late_releases: frozenset[str] = frozenset()
    """Those whose values or CRDs another chart brings, by id."""
    late_variables: frozenset[Reference] = frozenset()
    """The objects of variables that a chart renders."""
    adder: Gap | None = None
    """Says which policy or webhook adds variables to the Flux Kustomizations."""


class ClusterWalk:
    """A Kustomization waits first for its source and then, once built, for its variables: others may render them.

    Charts are rendered when nothing else can move. The walk then goes on with the Flux objects that they render.
    """

    def __init__(
        self, entry: EntryPoint, archiver: Archiver, toolchain: Toolchain, stated: Stated, pool: Executor
    ) -> None:
        self._toolchain, self._pool, self._stated = toolchain, pool, stated
        fleet = toolchain.fleet() if entry.fleet_digest else None
        assert not isinstance(fleet, Message)
        home, urls = (fleet.archiver, [fleet.setting.url]) if fleet else (archiver, toolchain.urls)
        self._root, self._repository = find_root(entry, home, toolchain, urls), home.repository
        self._entry = self._root.entry
        home = home.below(self._entry.artifact_root)
        self._fleet = replace(fleet, archiver=home) if fleet else None
        self._archiver = archiver if fleet else home

    def run(self) -> Cluster:
        hints = _Hints()
        for _ in range(MAX_WALKS):
            self._walk(hints)
            if hints == (hints := self._learnt(hints)):
                break
        return self._cluster()

    def _walk(self, hints: _Hints) -> None:
        root, toolchain = self._root, self._toolchain
        self._hints = hints
        self._sources = Sources(
            self._archiver, toolchain.external_sources, root.source, root.source_spec, toolchain.urls, self._fleet
        )
        self._operator, self._charts = Operator(toolchain.runner, self._pool), ChartFollower()
        self._unbuilt = [root.kustomization]
        self._unfinished: dict[Kustomization, set[Reference]] = {}
        """Those that are built, each with the objects that hold its variables."""
        self._seen = {(root.kustomization.id, self._entry.path)}
        self._parents_finished = 0
        self._holders: dict[Reference, Object] = {}
        self._done: list[Kustomization] = []
        self._objects: list[Object] = []
        self._objects_read = -1
        self._expanded: set[Object] = set()
        self._failures: list[Failure] = []
        self._gaps: list[Gap] = [hints.adder] if hints.adder else []
        self._assumptions: list[Message] = []
        while (
            self._build_those_with_a_source()
            or self._finish_those_with_variables()
            or self._expand_resource_sets()
            or self._sources.run_generators()
            or self._sources.stop_awaiting_includes()
            or self._finish_without_variables()
            or self._expand_resource_sets(last_chance=True)
            or self._sources.run_generators(last_chance=True)
            or self._follow_charts()
            or self._stop_awaiting_charts()
        ):
            if len(self._seen) > MAX_KUSTOMIZATIONS:
                raise LimitError(f"{self._entry.directory} has more than {MAX_KUSTOMIZATIONS} Flux Kustomizations")

    def _learnt(self, hints: _Hints) -> _Hints:
        """An object of variables, or what writes to it, may be rendered long after they were read."""
        read = self._variable_holders()
        written = (self._holders.get(each) for each in read)
        is_overwritten = any(each and is_written(each, self._writers) for each in written)
        return _Hints(
            {**hints.writers, **self._writers} if is_overwritten else hints.writers,
            hints.late_releases | self._charts.outdated,
            hints.late_variables | (read & {each.reference for each in self._charts.followed}),
            hints.adder or self._adder_of_variables(),
        )

    def _adder_of_variables(self) -> Gap | None:
        releases = self._charts.releases
        found = [each for each in self._objects if adds_variables(each)]
        found += [each.declaration for each in releases if each.chart.endswith(VARIABLES_WEBHOOK)]
        if not (adder := next((each for each in found if each.is_local), None)):
            return None
        return Gap(source_file_of(adder), msg("{} adds variables whose values are unknown", adder.title))

    def _cluster(self) -> Cluster:
        for each in self._unbuilt:
            self._skip(each, msg("nothing in this cluster defines its source {}", str(each.source)), hides=True)
        releases = list(self._charts.releases)
        for rendered, reason in self._charts.left_out.items():
            if rendered.is_flux_kustomization:
                self._skip(self._child(rendered), reason, hides=True)
            elif is_helm_release(rendered):
                releases.append(not_rendered(rendered, reason))
            else:
                self._gaps.append(Gap(source_file_of(rendered), msg("{} was not followed: {}", rendered.title, reason)))
        for release in (each.declaration for each in releases if each.declaration.id in self._charts.outdated):
            reason = msg("{} was rendered before another chart brought all that it needs", release.title)
            self._gaps.append(Gap(source_file_of(release), reason))
        self._gaps += [] if self._sources.reads_repository else [not_deployed(self._entry.directory)]
        self._failures += [Failure(fault.object.owner, fault) for fault in self._sources.faults()]
        return Cluster(
            self._entry.directory,
            (*self._done,),
            (*self._objects,),
            (*self._failures,),
            (*self._gaps,),
            (*self._assumptions, *other_kustomize(self._installation, self._entry.directory)),
            self._installation,
            self._root,
            (*releases,),
            frozenset(self._expanded),
        )

    def _follow_charts(self) -> bool:
        objects, helm, build = self._objects, self._toolchain.helm, self._toolchain.build
        if self._objects_read != len(objects):  # a round that follows only HelmReleases adds none
            self._objects_read, self._writers = len(objects), writers_in(each for each in objects if each.is_local)
            entry = replace(self._entry, directory=self._entry.own_directory)
            self._installation = read_installation(objects, entry, self._stated, self._repository, build)
        known, writers = [*objects, *self._charts.followed], {**self._hints.writers, **self._writers}
        releases = helm.releases(known, self._sources, writers, self._installation, self._pool)
        new = self._charts.follow(releases, objects, self._variable_holders(), self._hints.late_releases)
        for each in new:
            self._learn(each)
        return bool(new)

    def _stop_awaiting_charts(self) -> bool:
        """Nothing more will come. Late releases are let go first, since they may render the late variables."""
        hints = self._hints
        if hints.late_releases:
            self._hints = replace(hints, late_releases=frozenset())
        elif self._unfinished:
            self._hints = replace(hints, late_variables=frozenset())
        return self._hints is not hints

    def _variable_holders(self) -> set[Reference]:
        return {holder for each in (*self._done, *self._unfinished) for holder in holders_of(each)}

    def _build_those_with_a_source(self) -> bool:
        waiting, self._unbuilt, ready = self._unbuilt, [], []
        sources = [self._sources.root if each.is_root else each.source for each in waiting]
        artifacts = dict(zip(distinct := set(sources), self._pool.map(self._sources.resolve, distinct), strict=True))
        for each, found in zip(waiting, map(artifacts.get, sources), strict=True):
            if found is None:
                self._unbuilt.append(each)
            elif isinstance(found, Unavailable):
                self._skip(each, found.reason)
            elif artifact := self._artifact_to_build(owner := replace(each, external=found.external), found):
                ready.append((owner, artifact))
        done = len(self._seen) - len(self._unbuilt) - len(ready)
        for (owner, _), built in zip(ready, self._pool.map(lambda job: self._built(*job), ready), strict=True):
            done += 1
            if self._toolchain.on_build:
                self._toolchain.on_build(self._entry.directory, done, len(self._seen))
            if isinstance(built, Message):
                self._skip(owner, built)
            elif self._is_root_again(built):
                if _path_of(built) != self._entry.path:
                    self._skip(owner, msg("it applies all of {}, so it may be the root", self._entry.directory))
            else:
                self._unfinished[built] = set(holders_of(built))
        return len(self._unbuilt) < len(waiting)

    def _is_root_again(self, owner: Kustomization) -> bool:
        """A chart such as flux2-sync renders the real root, for which the assumed one already stands."""
        if not (self._root.kustomization.is_assumed and isinstance(owner.declaration, ChartObject) and owner.built):
            return False
        root = next(each.built for each in self._done if each.is_root)
        return root is not None and owner.built.layout.files.keys() >= root.layout.files.keys()

    def _artifact_to_build(self, owner: Kustomization, found: Artifact) -> Tree | None:
        path, artifact, assumption = _path_of(owner), found.tree, found.assumption
        is_guessed = owner.source == self._root.source and not owner.is_root
        is_guessed = is_guessed and self._root.is_source_guessed(has_our_url=self._sources.has_our_url(owner.source))
        places = [owner.spec.get("path"), *(value for _, value in leaves(owner.spec.get("components")))]
        if any(isinstance(place, Unknown) for place in places):
            self._skip(owner, msg("its path {} depends on a variable that is made outside Git", path), hides=True)
        elif any(is_within(path, unseen) for unseen in artifact.unseen):
            self._skip(owner, msg("its path {} lies in a submodule or an included repository", path))
        elif is_guessed and path == ROOT and self._root.source_certainty is Certainty.ASSUMED:
            self._skip(owner, msg("it builds the top of {}, which may be another repository", str(owner.source)))
        elif found.is_top_guessed and path == ROOT and not kustomization_files(artifact, ROOT):
            reason = msg("say under {} which directory {} holds", "fleet.sources", str(owner.source))
            self._skip(owner, reason, is_ours=True)
        elif artifact.is_directory(path):
            if is_guessed and not self._fleet:
                assumption = msg("{} is taken to be this repository", str(owner.source))
            self._assumptions += [assumption] if assumption else []
            return files_to_build(self._entry, artifact) if owner.is_tentative else artifact
        elif (assumption and not self._fleet) or is_guessed:
            self._skip(owner, msg("its path {} is not in this tree, and its source may hold other files", path))
        else:
            self._done.append(owner)
            self._failures.append(Failure(owner, MissingPath(path, artifact, assumption)))
        return None

    def _built(self, owner: Kustomization, artifact: Tree) -> Kustomization | Message:
        spec = {name: to_markers(owner.spec[name]) for name in BUILD_FIELDS if name in owner.spec}
        build = partial(self._toolchain.build, artifact, _path_of(owner), spec)
        try:
            # `find_root` has built the root without fetching. That build is cached, and serves unless a part is remote.
            built = build() if owner.is_root else None
            if not built or any(each.obstacle.blocker is Blocker.REMOTE for each in built.unseen):
                built = build(self._sources.our_urls)
        except LimitError as error:
            if not owner.external:
                raise
            return msg("{}", str(error))  # no change here could bring another source within the limits
        return replace(owner, built=built)

    def _expand_resource_sets(self, *, last_chance: bool = False) -> bool:
        expansions = self._operator.expand_those_ready(last_chance=last_chance)
        for resource_set, expansion in expansions:
            self._failures += [Failure(resource_set.owner, fault) for fault in expansion.faults]
            if expansion.obstacle:
                reason = msg("{} was not expanded: {}", resource_set.title, expansion.obstacle)
                self._gaps.append(Gap(source_file_of(resource_set), reason))
            else:
                self._expanded.add(resource_set)
            if copies := dict.fromkeys(member.title for member in expansion.members if member.in_doubt):
                reason = msg("{} fills {} with data in the cluster", resource_set.title, listing(copies))
                self._gaps.append(Gap(source_file_of(resource_set), reason))
            for member in expansion.members:
                self._objects.append(member)
                self._learn(member)
        return bool(expansions)

    def _finish_those_with_variables(self) -> bool:
        ready = [each for each, holders in self._unfinished.items() if self._holders.keys() >= holders]
        for each in ready:
            self._finish(each, self._holders)
        return bool(ready)

    def _finish_without_variables(self) -> bool:
        """The variables are in a build that waits too, or outside Git. Parents go first, as they may bring more."""
        awaited = self._hints.late_variables - self._holders.keys()
        if not (stuck := [each for each, holders in self._unfinished.items() if holders.isdisjoint(awaited)]):
            return False
        names = {holder.name for each in stuck for holder in self._unfinished[each] if holder not in self._holders}
        early = {
            rendered.reference: rendered
            for each in self._unfinished
            if not names.isdisjoint(_names_in(each))
            for rendered in self._toolchain.before_substitution(each)
        }
        holders = ChainMap(self._holders, early)
        # One at a time at first. In a large cluster the steps grow, or the time would grow with its square.
        parents = list(islice(filter(_has_children, stuck), 1 + self._parents_finished // _PARENTS_ONE_BY_ONE))
        self._parents_finished += len(parents)
        for each in parents or stuck:
            self._finish(each, holders)
        return True

    def _finish(self, waiting: Kustomization, holders: Mapping[Reference, Object]) -> None:
        del self._unfinished[waiting]
        is_mutated = self._hints.adder is not None and not waiting.is_root
        owner = with_variables(waiting, holders, self._stated.variables, self._hints.writers, is_mutated=is_mutated)
        assert owner.built
        self._done.append(owner)
        self._failures += [Failure(owner, fault) for fault in owner.built.faults]
        self._failures += [Failure(owner, BadVariableName(name)) for name in bad_variable_names(owner)]
        gaps = build_gaps(owner, [holder for holder in holders_of(owner) if holder not in holders])
        self._gaps += gaps if owner.external else map(_in_repository, gaps)
        for result in self._toolchain.post_build(owner):
            if isinstance(result, RefusedObject):
                self._failures.append(Failure(owner, result))
            else:
                self._objects.append(result)
                self._learn(result)

    def _learn(self, rendered: Object) -> None:
        if rendered.kind in ("ConfigMap", "Secret") and rendered.api_version == "v1" and rendered.is_local:
            original = rendered.copied_from if isinstance(rendered, SetMember) else None
            if holder := self._holders.get(original) if original else rendered:
                self._holders[rendered.reference] = holder
        if not rendered.group.endswith((".fluxcd.io", OPERATOR)):
            return
        if rendered.is_local:
            self._sources.learn(rendered)
        self._operator.learn(rendered)
        if not rendered.is_flux_kustomization:
            return
        child = self._child(rendered)
        if (child.id, _path_of(child)) in self._seen:
            return
        self._seen.add((child.id, _path_of(child)))
        if not rendered.is_local:
            self._skip(child, msg("it is applied to another cluster, whose sources are not known"), hides=True)
        elif rendered.in_doubt:
            self._skip(child, msg("a file that preflux could not read may change it"), hides=True)
        elif field := misspelt_field(rendered):
            self._skip(child, msg("its field {} is misspelt or misplaced", field), hides=True)
        elif len(list(child.lineage())) > MAX_GENERATIONS:
            raise LimitError(f"Flux Kustomizations are nested more than {MAX_GENERATIONS} deep at {child.id}")
        else:
            self._unbuilt.append(child)

    def _child(self, rendered: Object) -> Kustomization:
        namespace, spec = rendered.namespace or FLUX_SYSTEM, mapping_at(rendered.data, "spec")
        return Kustomization(self._entry.directory, namespace, rendered.name, spec, rendered)

    def _skip(self, owner: Kustomization, reason: Message, *, hides: bool = False, is_ours: bool = False) -> None:
        hidden = clamp(f"{self._entry.artifact_root}/{fixed_part(_path_of(owner))}")
        reason = msg("Kustomization {} was not built: {}", owner.id, reason)
        gap = Gap(source_file_of(owner), reason, hidden if hides and not owner.external else None)
        self._gaps.append(_in_repository(gap) if is_ours else gap)


def _in_repository(gap: Gap) -> Gap:
    """For a Kustomization of the fleet that builds this repository. The fleet's other gaps are not listed."""
    return replace(gap, path=FILE_NAME) if is_external(gap.path) else gap


def _path_of(owner: Kustomization) -> str:
    return clamp(shown(owner.spec, "path") or ROOT)


@once_for_each
def _names_in(owner: Kustomization) -> set[str]:
    return {shown(each.data, "metadata", "name") for each in owner.built.printed} if owner.built else set()


@once_for_each
def _has_children(owner: Kustomization) -> bool:
    return owner.built is not None and any(each.data.get("kind") == "Kustomization" for each in owner.built.printed)
