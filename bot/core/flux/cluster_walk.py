"""Follows the Flux Kustomizations of one cluster, from its root, as each is rendered."""

from __future__ import annotations

from functools import partial

from msgspec.structs import replace

from bot.core.errors import LimitError
from bot.core.flux.artifact.absence import AbsentRevision
from bot.core.flux.artifact.archiver import Archiver
from bot.core.flux.artifact.generator import Refusal
from bot.core.flux.artifact.sources import Artifact, Elsewhere, Sources
from bot.core.flux.entry.point import DEFAULT_SOURCE, FLUX_SYSTEM, Entry
from bot.core.flux.entry.root import files_to_build, find_root
from bot.core.flux.fleet import BadVariableName, Cluster, Failure, MissingPath, RefusedObject, Stage
from bot.core.flux.gaps import build_gaps, home_of
from bot.core.flux.installation import other_kustomize
from bot.core.flux.misspelt import stray_field
from bot.core.flux.objects import Kustomization, Object, Reference, shown
from bot.core.flux.read_installation import read_installation
from bot.core.flux.resource_sets.member import SetMember
from bot.core.flux.resource_sets.operator import Operator
from bot.core.flux.summary import Gap
from bot.core.flux.toolchain import Toolchain
from bot.core.flux.variables.gather import holders_of, with_variables
from bot.core.flux.variables.post_build import bad_variable_names
from bot.core.flux.variables.unknown import to_markers
from bot.core.flux.variables.writers import Writers, is_written, writers_in
from bot.core.kube.schemas.releases import Certainty
from bot.core.message import Message, listing, msg
from bot.core.settings.model import Stated
from bot.core.source.tree import ROOT, Tree, clamp, is_within
from bot.core.source.values import Unknown, leaves, mapping_at

MAX_KUSTOMIZATIONS = 5000
MAX_GENERATIONS = 20


class ClusterWalk:
    """A Kustomization waits first for its source and then, once built, for its variables: others may render them."""

    def __init__(
        self, entry: Entry, archiver: Archiver, toolchain: Toolchain, stated: Stated, writers: Writers | None = None
    ) -> None:
        """`writers` are what an earlier walk of this cluster found."""
        self._again, self._writers = partial(ClusterWalk, entry, archiver, toolchain, stated), writers
        self._toolchain, self._pool, self._stated = toolchain, toolchain.pool, stated
        self._kustomize, self._repository = toolchain.kustomize, archiver.repository
        self._root = find_root(entry, archiver, toolchain)
        self._entry = entry = self._root.entry
        archiver = archiver.below(entry.artifact_root)
        self._sources = Sources(
            archiver, toolchain.external_sources, self._root.source, self._root.source_spec, self._toolchain.urls
        )
        self._operator = Operator(toolchain.runner, toolchain.pool)
        self._unbuilt = [self._root.kustomization]
        self._unfinished: list[Kustomization] = []
        self._seen = {(self._root.kustomization.id, entry.path)}
        self._holders: dict[Reference, Object] = {}
        self._done: list[Kustomization] = []
        self._objects: list[Object] = []
        self._failures: list[Failure] = []
        self._gaps: list[Gap] = []
        self._assumptions: list[Message] = []

    def run(self) -> Cluster:
        while (
            self._build_those_with_a_source()
            or self._finish_those_with_variables()
            or self._expand_resource_sets()
            or self._sources.run_generators(self._refuse_artifact)
            or self._sources.stop_awaiting_includes()
            or self._finish_one_regardless()
            or self._expand_resource_sets(last_chance=True)
            or self._sources.run_generators(self._refuse_artifact, last_chance=True)
        ):
            if len(self._seen) > MAX_KUSTOMIZATIONS:
                raise LimitError(f"{self._entry.directory} has more than {MAX_KUSTOMIZATIONS} Flux Kustomizations")
        # What writes to an object of variables may be rendered long after they were read.
        if self._writers is None and (writers := writers_in(self._objects)):
            read = (self._holders.get(holder) for each in self._done for holder in holders_of(each))
            if any(holder and is_written(holder, writers) for holder in read):
                return self._again(writers).run()
        for each in self._unbuilt:
            self._skip(each, msg("nothing in this cluster defines its source {}", str(each.source)), hides=True)
        installation = read_installation(self._objects, self._entry, self._stated, self._repository, self._kustomize)
        self._assumptions += other_kustomize(installation, self._entry.directory)
        releases = self._toolchain.helm.releases(self._objects, self._sources, installation, self._pool)
        for source, absent in sorted(self._sources.absent.items(), key=lambda item: item[0].id):
            self._failures.append(Failure(source.owner, AbsentRevision.of(source, absent, self._sources.our_urls)))
        return Cluster(
            self._entry.directory,
            (*self._done,),
            (*self._objects,),
            (*self._failures,),
            (*self._gaps,),
            (*self._assumptions,),
            installation,
            self._root,
            releases,
        )

    def _build_those_with_a_source(self) -> bool:
        waiting, self._unbuilt, ready = self._unbuilt, [], []
        sources = [self._sources.root if each.is_root else each.source for each in waiting]
        artifacts = dict(zip(distinct := set(sources), self._pool.map(self._sources.resolve, distinct), strict=True))
        for each, found in zip(waiting, map(artifacts.get, sources), strict=True):
            if found is None:
                self._unbuilt.append(each)
            elif isinstance(found, Elsewhere):
                self._skip(each, found.reason)
            elif artifact := self._artifact_to_build(owner := replace(each, foreign=found.foreign), found):
                ready.append((owner, artifact))
        done = len(self._seen) - len(self._unbuilt) - len(ready)
        for (owner, _), built in zip(ready, self._pool.map(lambda job: self._built(*job), ready), strict=True):
            done += 1
            if self._toolchain.on_build:
                self._toolchain.on_build(self._entry.directory, done, len(self._seen))
            if isinstance(built, Message):
                self._skip(owner, built)
            else:
                self._unfinished.append(built)
        return len(self._unbuilt) < len(waiting)

    def _artifact_to_build(self, owner: Kustomization, found: Artifact) -> Tree | None:
        path, artifact, assumption = _path_of(owner), found.tree, found.assumption
        is_guessed = owner.source == self._root.source and not owner.is_root and self._is_source_guessed
        places = [owner.spec.get("path"), *(value for _, value in leaves(owner.spec.get("components")))]
        if any(isinstance(place, Unknown) for place in places):
            self._skip(owner, msg("its path {} depends on a variable that is made outside Git", path), hides=True)
        elif any(is_within(path, unseen) for unseen in artifact.unseen):
            self._skip(owner, msg("its path {} lies in a submodule or an included repository", path))
        elif is_guessed and path == ROOT and self._root.source_certainty is Certainty.ASSUMED:
            self._skip(owner, msg("it builds the top of {}, which may be another repository", str(owner.source)))
        elif artifact.is_directory(path):
            assumption = msg("{} is taken to be this repository", str(owner.source)) if is_guessed else assumption
            self._assumptions += [assumption] if assumption else []
            return files_to_build(self._entry, artifact) if owner.is_tentative else artifact
        elif assumption or is_guessed:
            self._skip(owner, msg("its path {} is not in this tree, and its source may hold other files", path))
        else:
            self._done.append(owner)
            self._failures.append(Failure(owner, MissingPath(path, artifact)))
        return None

    @property
    def _is_source_guessed(self) -> bool:
        """So a path that this tree lacks proves nothing. Only bootstrap's own name, with evidence, is sure enough."""
        root = self._root
        if root.entry.artifact_root != ROOT:
            return True
        if root.source_certainty is Certainty.INFERRED:
            return root.source != DEFAULT_SOURCE and not self._sources.has_our_url(root.source)
        return root.source_certainty is Certainty.ASSUMED

    def _built(self, owner: Kustomization, artifact: Tree) -> Kustomization | Message:
        try:
            built = self._toolchain.build(artifact, _path_of(owner), to_markers(owner.spec), self._sources.our_urls)
        except LimitError as error:
            if not owner.foreign:
                raise
            return msg("{}", str(error))  # no change here could bring another source within the limits
        return replace(owner, built=built)

    def _expand_resource_sets(self, *, last_chance: bool = False) -> bool:
        expansions = self._operator.expand_those_ready(last_chance=last_chance)
        for resource_set, expansion in expansions:
            self._failures += [Failure(resource_set.owner, fault) for fault in expansion.faults]
            if expansion.obstacle:
                reason = msg("{} was not expanded: {}", resource_set.title, expansion.obstacle)
                self._gaps.append(Gap(home_of(resource_set), reason))
            if copies := dict.fromkeys(member.title for member in expansion.members if member.in_doubt):
                reason = msg("{} fills {} with data in the cluster", resource_set.title, listing(copies))
                self._gaps.append(Gap(home_of(resource_set), reason))
            for member in expansion.members:
                self._objects.append(member)
                self._learn(member)
        return bool(expansions)

    def _finish_those_with_variables(self) -> bool:
        ready = [each for each in self._unfinished if all(holder in self._holders for holder in holders_of(each))]
        for each in ready:
            self._finish(each, self._holders)
        return bool(ready)

    def _finish_one_regardless(self) -> bool:
        """The variables are in a build that waits too, or outside Git. Parents go first, as they may bring more."""
        if not self._unfinished:
            return False
        wanted = {holder for each in self._unfinished for holder in holders_of(each)} - self._holders.keys()
        names = {holder.name for holder in wanted}
        early = {
            rendered.reference: rendered
            for each in self._unfinished
            if each.built and any(shown(printed.data, "metadata", "name") in names for printed in each.built.printed)
            for rendered in self._toolchain.before_substitution(each)
        }
        parents = [each for each in self._unfinished if _has_children(each)]
        for each in parents[:1] or list(self._unfinished):
            self._finish(each, early | self._holders)
        return True

    def _finish(self, waiting: Kustomization, holders: dict[Reference, Object]) -> None:
        self._unfinished.remove(waiting)
        owner = with_variables(waiting, holders, self._stated.variables, self._writers or {})
        assert owner.built
        self._done.append(owner)
        self._failures += [Failure(owner, fault) for fault in owner.built.faults]
        self._failures += [Failure(owner, BadVariableName(name)) for name in bad_variable_names(owner)]
        self._gaps += build_gaps(owner, [holder for holder in holders_of(owner) if holder not in holders])
        for result in self._toolchain.post_build(owner):
            if isinstance(result, RefusedObject):
                self._failures.append(Failure(owner, result))
            else:
                self._objects.append(result)
                self._learn(result)

    def _learn(self, rendered: Object) -> None:
        is_local = not rendered.owner.spec.get("kubeConfig")
        if is_local and rendered.api_version == "v1" and rendered.kind in ("ConfigMap", "Secret"):
            original = rendered.copied_from if isinstance(rendered, SetMember) else None
            if holder := self._holders.get(original) if original else rendered:
                self._holders[rendered.reference] = holder
        if is_local:
            self._sources.learn(rendered)
        self._operator.learn(rendered)
        if not rendered.is_flux_kustomization:
            return
        namespace, spec = rendered.namespace or FLUX_SYSTEM, mapping_at(rendered.data, "spec")
        child = Kustomization(self._entry.directory, namespace, rendered.name, spec, rendered)
        if (child.id, _path_of(child)) in self._seen:
            return
        self._seen.add((child.id, _path_of(child)))
        if not is_local:
            self._skip(child, msg("it is applied to another cluster, whose sources are not known"), hides=True)
        elif rendered.in_doubt:
            self._skip(child, msg("a part of its parent's build that was set aside may change it"), hides=True)
        elif stray := stray_field(rendered):
            self._skip(child, msg("its field {} is misspelt or misplaced", stray), hides=True)
        elif len(list(child.lineage())) > MAX_GENERATIONS:
            raise LimitError(f"Flux Kustomizations are nested more than {MAX_GENERATIONS} deep at {child.id}")
        else:
            self._unbuilt.append(child)

    def _refuse_artifact(self, generator: Object, refusal: Refusal) -> None:
        fault = RefusedObject(generator, refusal.field, Stage.ARTIFACT, refusal.message)
        self._failures.append(Failure(generator.owner, fault))

    def _skip(self, owner: Kustomization, reason: Message, *, hides: bool = False) -> None:
        hidden = (
            clamp(_path_of(owner).partition("${")[0].rpartition("/")[0]) if "${" in _path_of(owner) else _path_of(owner)
        )
        hidden = clamp(f"{self._entry.artifact_root}/{hidden}")
        reason = msg("Kustomization {} was not built: {}", owner.id, reason)
        self._gaps.append(Gap(home_of(owner), reason, hidden if hides and not owner.foreign else None))


def _path_of(owner: Kustomization) -> str:
    return clamp(shown(owner.spec, "path") or ROOT)


def _has_children(owner: Kustomization) -> bool:
    return owner.built is not None and any(each.data.get("kind") == "Kustomization" for each in owner.built.printed)
