"""Which source is this repository, where no root says so. The paths that each source is asked for are the evidence."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from bot.core.flux.artifact.source_spec import has_url
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.entry.directory_names import fixed_part, looks_like_cluster
from bot.core.flux.entry.file_index import is_manifest
from bot.core.flux.entry.point import DEFAULT_SOURCE, FLUX_SYSTEM
from bot.core.flux.objects import Object, Reference, shown
from bot.core.kube.schemas.releases import Certainty
from bot.core.source.tree import ROOT, YAML_SUFFIXES, Tree, ancestors, clamp
from bot.core.source.values import mapping_at


class Requests(Struct, frozen=True):
    """The paths that an entry point's Flux Kustomizations build, and the source that each takes its path from."""

    children: Sequence[Object]
    sources: Mapping[Reference, Object]
    """Those that the entry point defines."""
    tree: Tree
    urls: Sequence[str]
    """This repository's."""

    def has_our_url(self, source: Reference) -> bool:
        return source in self.sources and has_url(self.sources[source].data.get("spec"), self.urls)

    def own_source(self, *, is_cluster: bool) -> tuple[Reference, Certainty]:
        """The source whose paths are most often in this tree.

        The name `flux-system` alone proves nothing: in a tenant's repository, it is the platform team's source.
        """
        found, absent = Counter[Reference](), Counter[Reference]()
        for source, path in self._paths():
            (found if self._holds(source, path) else absent)[source] += 1
        others = [source for source in map(source_of, self.children) if self.has_our_url(source)]
        others += [source for source, _ in found.most_common()]
        others = [source for source in others if source != DEFAULT_SOURCE]
        if self.has_our_url(DEFAULT_SOURCE):
            return DEFAULT_SOURCE, Certainty.INFERRED
        # A tenant keeps its Kustomizations in a namespace of its own, and may have a directory of the platform's name.
        namespaces = {each.namespace for each in self.children if source_of(each) == DEFAULT_SOURCE}
        if absent[DEFAULT_SOURCE] and namespaces.isdisjoint((FLUX_SYSTEM, "")):
            return (others[0], Certainty.INFERRED) if others else (DEFAULT_SOURCE, Certainty.ASSUMED)
        if found[DEFAULT_SOURCE] > (absent[DEFAULT_SOURCE] if others else 0):
            return DEFAULT_SOURCE, Certainty.INFERRED
        is_bootstrapped = is_cluster and bool(namespaces) and namespaces <= {FLUX_SYSTEM, ""}
        has_better = absent[DEFAULT_SOURCE] and not found[DEFAULT_SOURCE] and any(found[each] for each in others)
        if is_bootstrapped and not has_better and all(source in self.sources for source in others):
            return DEFAULT_SOURCE, Certainty.INFERRED
        return (others[0], Certainty.INFERRED) if others else (DEFAULT_SOURCE, Certainty.ASSUMED)

    def artifact_root(self, start: str) -> str:
        """The directory below which most of the paths exist, since CI may publish any directory as the source."""
        paths = list(self._paths())
        at_top = sum(self._has_manifests(path) for _, path in paths)
        # Leave out the sources of applications: a path such as `overlays/prod` may exist both there and here.
        paths = [(source, path) for source, path in paths if source not in self.sources or source.name == FLUX_SYSTEM]
        tops = [start, *ancestors(start)]
        if any(source.kind == "GitRepository" for source, _ in paths):
            # A path that is written from the cluster's own directory is a common mistake.
            tops = [] if at_top else [top for top in tops if top != start and not looks_like_cluster(top)]
        held = {top: sum(self._has_manifests(clamp(f"{top}/{path}")) for _, path in paths) for top in tops}
        best = max(held, key=held.__getitem__, default=ROOT)
        return best if held and held[best] > max(at_top, len(paths) / 2) else ROOT

    def _paths(self) -> Iterator[tuple[Reference, str]]:
        """The paths that are evidence. `./` is none, and neither is a path in what is surely another repository."""
        for child in self.children:
            source, path = source_of(child), fixed_part(shown(child.data, "spec", "path"))
            is_other = self.urls and source.kind == "GitRepository" and source in self.sources
            if path != ROOT and source.kind != "ExternalArtifact" and (source == DEFAULT_SOURCE or not is_other):
                yield source, path

    def _holds(self, source: Reference, path: str) -> bool:
        """A source that is defined here is most often another repository, so its path must also hold manifests."""
        return self.tree.is_directory(path) and (source not in self.sources or self._has_manifests(path))

    def _has_manifests(self, directory: str) -> bool:
        """False for an `apps/` that holds only the applications' code."""
        names = (name for name in self.tree.names_below(directory) if name.endswith(YAML_SUFFIXES))
        return any(name.endswith(FILE_NAMES) or is_manifest(self.tree.files[name]) for name in names)


def source_of(child: Object) -> Reference:
    return Reference.read(mapping_at(child.data, "spec", "sourceRef"), child.namespace or FLUX_SYSTEM)
