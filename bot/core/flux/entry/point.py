"""Where a cluster starts, and how well that is known."""

from __future__ import annotations

import posixpath
from enum import Enum, auto

from msgspec import Struct, field

from bot.core.flux.objects import Reference
from bot.core.source.location import Location
from bot.core.source.tree import ROOT
from bot.core.source.values import Data

FLUX_SYSTEM = "flux-system"
DEFAULT_SOURCE = Reference("GitRepository", FLUX_SYSTEM, FLUX_SYSTEM)


class Basis(Enum):
    DECLARED = auto()
    """The repository holds the root Kustomization, or the FluxInstance that makes it."""
    NAMED = auto()
    """Only the directory is known."""
    GUESSED = auto()
    """The directory has Flux Kustomizations that nothing else renders."""
    LOOSE = auto()
    """An outermost kustomization of a repository in which Flux Kustomizations lead nowhere."""


class Entry(Struct, frozen=True, eq=False):
    directory: str
    basis: Basis
    namespace: str = FLUX_SYSTEM
    name: str = FLUX_SYSTEM
    spec: Data = field(default_factory=dict)
    """Of the root Kustomization, as far as it is known."""
    location: Location | None = None
    source: Reference | None = None
    source_spec: Data = field(default_factory=dict)
    instance: Data = field(default_factory=dict)
    """The spec of the cluster's FluxInstance."""
    artifact_root: str = ROOT
    """The directory of the repository that is pushed as the source's artifact."""

    @property
    def path(self) -> str:
        """`directory` as the artifact has it."""
        return posixpath.relpath("/" + self.directory, "/" + self.artifact_root)
