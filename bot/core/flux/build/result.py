"""What one build gave: its objects, and each part that was left out to get them."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct, field

from bot.core.flux.build.layout import Layout, Obstacle, Step
from bot.core.source.document import Document
from bot.core.source.tree import File
from bot.core.source.values import Data


class Printed(Struct, frozen=True, eq=False, dict=True):
    """An object as kustomize printed it."""

    text: str
    data: Data
    origin: str
    """The manifest that it was read from, as a name in the artifact. Empty if kustomize did not say."""
    generated_in: str
    """For a generated object, the directory of its kustomization."""


class BrokenDocument(Struct, frozen=True, eq=False):
    """kustomize refuses it for its syntax or its keys."""

    file: File
    document: Document
    message: str
    step: Step | None
    """The step that reads or holds it. None for a kustomization file."""


class BlockedStep(Struct, frozen=True, eq=False):
    step: Step | None
    """None for the kustomization at the top."""
    obstacle: Obstacle


class FailedStep(Struct, frozen=True, eq=False):
    step: Step | None
    """None if the build fails whatever is left out."""
    message: str


BuildFault = BrokenDocument | BlockedStep | FailedStep


class Built(Struct, frozen=True, eq=False):
    layout: Layout
    steps: tuple[Step, ...]
    """Those that kustomize ran in the end."""
    contents: Mapping[str, bytes]
    """Files that it was given with their broken parts taken out."""
    printed: tuple[Printed, ...]
    faults: tuple[BuildFault, ...]
    """Each of these stops Flux."""
    unseen: tuple[BlockedStep, ...]
    """Left out by preflux, though Flux may well manage them."""
    doubted: frozenset[int]
    """Positions of the objects that something set aside might have changed."""
    key: object = field(default_factory=object)
    """The same for all uses of one build. Each cluster and tree has a copy, with its own artifact."""
