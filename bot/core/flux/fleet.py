"""All that the walk learns of one Tree: clusters, objects, failures and gaps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Protocol

from bot.core.flux.build.layout import Step
from bot.core.flux.build.result import BuildFault
from bot.core.flux.entry.point import Entry
from bot.core.flux.helm.release import Release
from bot.core.flux.installation import Installation
from bot.core.flux.objects import Kustomization, Object
from bot.core.prose import Prose
from bot.core.schemas.catalog import Catalog
from bot.core.source.location import Location
from bot.core.source.tree import File, Tree
from bot.core.source.values import Data, Field


class Stage(Enum):
    IDENTITY = auto()
    SUBSTITUTION = auto()
    ARTIFACT = auto()
    READ_BACK = auto()


@dataclass(frozen=True, eq=False)
class RefusedObject:
    """A controller gives up on it before any API server sees it."""

    object: Object
    field: Field
    stage: Stage
    message: str
    certain: bool = True


@dataclass(frozen=True, eq=False)
class BadVariableName:
    name: str


@dataclass(frozen=True, eq=False)
class MissingPath:
    path: str
    artifact: Tree


@dataclass(frozen=True, eq=False)
class Failure:
    """Something that stops a Kustomization. It is data: the walk sets it aside and goes on."""

    owner: Kustomization
    fault: BuildFault | RefusedObject | MissingPath | BadVariableName


@dataclass(frozen=True)
class Gap:
    """A part that was not seen, and why. Nothing counts as missing if a gap may hold it."""

    path: str
    reason: Prose
    hides: str | None = None
    """A directory of this repository whose manifests it may keep from view."""


@dataclass(frozen=True, eq=False)
class Cluster:
    name: str
    """The directory that it starts from."""
    kustomizations: tuple[Kustomization, ...]
    objects: tuple[Object, ...]
    failures: tuple[Failure, ...]
    gaps: tuple[Gap, ...]
    assumptions: tuple[Prose, ...]
    installation: Installation
    releases: tuple[Release, ...] = ()
    """What their charts render is not among `objects`."""
    located: tuple[Data, ...] = ()
    """Definitions made from what the schema locations hold, for kinds that nothing in the cluster defines."""

    @cached_property
    def catalog(self) -> Catalog:
        definitions = [each for each in self.objects if each.kind == "CustomResourceDefinition" and not each.in_doubt]
        releases = [each for each in self.releases if each.is_for_this_cluster]
        return (
            Catalog.stock()
            .with_definitions(each.data for each in definitions)
            .with_chart_definitions(
                (crd for each in releases for crd in each.crds),
                (crd for each in releases for crd in each.first_crds),
                {group for each in releases for group in each.mutated_groups()},
            )
            .with_located(self.located)
        )

    @cached_property
    def files(self) -> dict[str, File]:
        """Those that its builds read, by path."""
        layouts = [each.built.layout for each in self.kustomizations if each.built]
        return {path: file for layout in layouts for path, file in layout.files.items()}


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


@dataclass(frozen=True, eq=False)
class Fleet:
    tree: Tree
    clusters: tuple[Cluster, ...]
    gaps: tuple[Gap, ...]
    """Those that belong to no cluster."""
    locate: Locator
    stranded: tuple[Entry, ...]
    """Declared entry points whose directory is not in the tree."""

    def objects(self) -> Iterator[Object]:
        for cluster in self.clusters:
            yield from cluster.objects

    def all_gaps(self) -> list[Gap]:
        return list(dict.fromkeys([*self.gaps, *(gap for cluster in self.clusters for gap in cluster.gaps)]))

    @cached_property
    def releases(self) -> dict[tuple[str, str], Release]:
        """By cluster and id."""
        return {each.key: each for cluster in self.clusters for each in cluster.releases}

    def cluster_of(self, owner: Kustomization) -> Cluster:
        return next(cluster for cluster in self.clusters if cluster.name == owner.cluster)
