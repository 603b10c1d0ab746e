"""All that the walk learns of one Tree: clusters, objects, failures and gaps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from bot.core.flux.build.layout import Step
from bot.core.flux.build.result import BuildFault
from bot.core.flux.entry.point import EntryPoint, Root
from bot.core.flux.gaps import Gap, Schemaless, Unrendered, source_file_of
from bot.core.flux.helm.release import Release
from bot.core.flux.installation import Installation
from bot.core.flux.objects import Kustomization, Object
from bot.core.kube.schemas.catalog import Catalog
from bot.core.message import Message
from bot.core.settings.model import Settings
from bot.core.source.location import Location
from bot.core.source.read_tracker import ReadTracker
from bot.core.source.tree import File, Tree, is_external
from bot.core.source.values import Data, Field

VersionInUse = tuple[str, str, str, str]
"""`chart`, `image` or `source`; its name; the name of the object that uses it; and its version."""


class ClusterSummary(Struct, frozen=True, eq=False):
    """What a report needs of a cluster that a change does not touch. It is plain data, and is kept between runs."""

    name: str
    files: frozenset[str]
    """Those that its builds read."""
    secret_files: frozenset[str]
    """Those that a secretGenerator reads, and patches aimed at Secrets."""
    is_cluster: bool
    is_tentative: bool
    kustomizations: int
    built: int
    objects: int
    gaps: tuple[Gap, ...]
    assumptions: tuple[Message, ...]
    schemaless: tuple[Schemaless, ...]
    unrendered: tuple[Unrendered, ...]
    masked_lines: tuple[tuple[str, int, str], ...] = ()
    """Path, line and what may be shown of it, for lines with a value that only its objects show to be secret."""
    versions: tuple[VersionInUse, ...] = ()
    """Only the cache fills them in, since a cluster that was walked has its objects."""


class Stage(Enum):
    IDENTITY = auto()
    SUBSTITUTION = auto()
    ARTIFACT = auto()
    READ_BACK = auto()


SAME_NAME = "id matched 2 resources"
"""What Flux says if substitution gives two objects one name."""


class RefusedObject(Struct, frozen=True, eq=False):
    """A controller gives up on it before any API server sees it."""

    object: Object
    field: Field
    stage: Stage
    message: str
    certain: bool = True


class BadVariableName(Struct, frozen=True, eq=False):
    name: str


class MissingPath(Struct, frozen=True, eq=False):
    path: str
    artifact: Tree
    doubt: Message | None = None


class Failure(Struct, frozen=True, eq=False):
    """Something that stops a Kustomization. It is data: the walk sets it aside and goes on."""

    owner: Kustomization
    fault: BuildFault | RefusedObject | MissingPath | BadVariableName


class Cluster(Struct, frozen=True, eq=False, dict=True):
    name: str
    """The directory that it starts from."""
    kustomizations: tuple[Kustomization, ...]
    objects: tuple[Object, ...]
    failures: tuple[Failure, ...]
    gaps: tuple[Gap, ...]
    assumptions: tuple[Message, ...]
    installation: Installation
    root: Root
    releases: tuple[Release, ...] = ()
    """What their charts render is not among `objects`."""
    expanded: frozenset[Object] = frozenset()
    """The ResourceSets whose objects are all among `objects`, also if they make none."""
    located: tuple[Data, ...] = ()
    """Definitions made from what the schema locations hold, for kinds that nothing in the cluster defines."""
    published: tuple[Data, ...] = ()
    """The CRDs of the newest Flux that it may run, if they were fetched."""
    public: tuple[Data, ...] = ()
    """Definitions made from the public catalog, for kinds that have no other schema."""
    tracker: ReadTracker = field(default_factory=ReadTracker)
    """It notes what the cluster's walk and rules ask of the tree."""

    def objects_with_charts(self) -> Iterator[Object]:
        yield from self.objects
        for release in self.releases:
            yield from release.objects or ()

    @cached_property
    def catalog(self) -> Catalog:
        definitions = [each for each in self.objects if each.kind == "CustomResourceDefinition" and not each.in_doubt]
        releases = [each for each in self.releases if each.is_for_this_cluster]
        is_exact = self.installation.version is not None
        return (
            Catalog.stock()
            .with_definitions(self.published if is_exact else ())
            .with_definitions(self.installation.unlisted_definitions())
            .with_definitions(each.data for each in definitions)
            .with_chart_definitions(
                (crd for each in releases for crd in each.crds),
                (crd for each in releases for crd in each.first_crds),
                {group for each in releases for group in each.mutated_groups()},
            )
            .with_located(self.located, self.published, self.public)
        )

    @cached_property
    def files(self) -> dict[str, File]:
        """Those that its builds read, by path."""
        layouts = [each.built.layout for each in self.kustomizations if each.built]
        return {path: file for layout in layouts for path, file in layout.files.items()}

    @cached_property
    def summary(self) -> ClusterSummary:
        layouts = [each.built.layout for each in self.kustomizations if each.built]
        homes = defaultdict(list)
        for each in self.objects:
            if self.catalog.schema(each.api_version, each.kind) is None and not is_external(
                home := source_file_of(each)
            ):
                homes[each.api_version, each.kind].append(home)
        return ClusterSummary(
            self.name,
            frozenset(self.files),
            frozenset(path for layout in layouts for path in layout.secret_files()),
            self.root.is_cluster,
            any(each.is_tentative for each in self.kustomizations),
            len(self.kustomizations),
            len(layouts),
            len(self.objects),
            self.gaps,
            self.assumptions,
            tuple(Schemaless(*kind, len(paths), min(paths)) for kind, paths in homes.items()),
            tuple(each for release in self.releases for each in unrendered(release)),
        )


def unrendered(release: Release) -> list[Unrendered]:
    return [Unrendered(release.declaration.name, source_file_of(release.declaration), lack) for lack in release.lacks()]


class Locator(Protocol):
    """Leads from what was rendered back to what was written. It can be slow, so it runs only for findings."""

    def origin(self, rendered: Object) -> Location | None:
        """The document, or the generator's entry, that the object started as."""

    def field(self, rendered: Object, field: Field, blame: Callable[[str], object] | None = None) -> Location | None:
        """Where the value was written, or the nearest thing above a field that is absent.

        Of several texts that were joined into the value, it prefers one that `blame` accepts.
        """

    def written(self, rendered: Object, field: Field) -> Location | None:
        """Like `field`, but it stops at a `${VARIABLE}` and does not go on to where that is set."""

    def spec(self, owner: Kustomization, field: Field) -> Location | None:
        """Where a field of a Flux Kustomization was written."""

    def step(self, owner: Kustomization, step: Step | None, field: Field = ()) -> Location | None:
        """Where a step of a build was asked for."""


class Fleet(Struct, frozen=True, eq=False, dict=True):
    tree: Tree
    settings: Settings
    locate: Locator
    affected: tuple[Cluster, ...]
    """The clusters that the change can affect. The analysis compares only these; rules use `clusters`."""
    unaffected: tuple[ClusterSummary, ...]
    entries: Mapping[str, EntryPoint]
    """Where each cluster starts, by its name."""
    load: Callable[[Sequence[str]], list[Cluster]]
    """Gives the clusters of these names, and walks each the first time."""
    gaps: tuple[Gap, ...] = ()
    """Those that belong to no cluster."""
    stranded: tuple[EntryPoint, ...] = ()
    """Declared entry points that start no cluster: their directory is not in the tree, or is another's."""
    earlier: Callable[[str], Tree | None] = lambda _: None
    """Given a missing path, the tree in which to look for it: the base, or else the newest commit that had it."""
    walked: Collection[Cluster] = ()
    """The affected clusters, and any other from the moment that it is loaded."""

    @cached_property
    def summaries(self) -> list[ClusterSummary]:
        """Of all clusters."""
        return sorted([*self.unaffected, *(each.summary for each in self.affected)], key=lambda each: each.name)

    @property
    def clusters(self) -> tuple[Cluster, ...]:
        """All of them. That can take long, since those that the change cannot affect are walked only now."""
        return self.with_affected({each.name for each in self.summaries}).affected

    def objects(self) -> Iterator[Object]:
        return (each for cluster in self.clusters for each in cluster.objects)

    def clusters_reading(self, path: str) -> tuple[Cluster, ...]:
        """Those whose builds read the file. Only they are walked for it."""
        return self.with_affected({each.name for each in self.summaries if path in each.files}).affected

    def cluster_of(self, owner: Kustomization) -> Cluster:
        return self._by_name.get(owner.cluster) or self.load([owner.cluster])[0]

    @cached_property
    def files_read(self) -> frozenset[str]:
        """By the builds of any cluster."""
        return frozenset().union(*(each.files for each in self.summaries))

    def all_gaps(self) -> list[Gap]:
        return list(dict.fromkeys([*self.gaps, *(gap for cluster in self.summaries for gap in cluster.gaps)]))

    def with_affected(self, names: Container[str]) -> Fleet:
        wanted = [each.name for each in self.summaries if each.name in names]
        if wanted == list(self._by_name):
            return self  # with all that has been worked out for it
        loaded = self.load([name for name in wanted if name not in self._by_name])
        clusters = self._by_name | {each.name: each for each in loaded}
        others = tuple(each for each in self.summaries if each.name not in names)
        return replace(self, affected=tuple(clusters[name] for name in wanted), unaffected=others)

    def affected_objects(self) -> Iterator[Object]:
        return (each for cluster in self.affected for each in cluster.objects)

    @cached_property
    def releases(self) -> dict[tuple[str, str], Release]:
        """Those of the affected clusters, by cluster and id."""
        return {each.key: each for cluster in self.affected for each in cluster.releases}

    @cached_property
    def _by_name(self) -> dict[str, Cluster]:
        return {each.name: each for each in self.affected}
