"""A build as a list of steps, so that kustomize can run all of them, or only some.

Steps are in the order in which kustomize acts on them. What Flux adds, such as `targetNamespace` or `patches`, are
steps of the top kustomization.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.core.memo import reachable
from bot.core.message import Message
from bot.core.source.document import Document
from bot.core.source.location import Location
from bot.core.source.tree import File, Tree
from bot.core.source.values import Data, Field, text_at
from bot.core.suggest import nearest

FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
RESOURCE_FIELDS = ("resources", "bases")
PATCH_FIELDS = ("patches", "patchesStrategicMerge", "patchesJson6902")
GENERATOR_FIELDS = ("configMapGenerator", "secretGenerator")
PLUGIN_FIELDS = ("generators", "transformers", "validators")


class Blocker(Enum):
    """Why a step is left out before kustomize runs."""

    MISSING = auto()
    OUTSIDE = auto()
    REMOTE = auto()
    UNSEEN = auto()
    """It leads into a submodule or an include, or to something else that preflux cannot follow."""
    NO_KUSTOMIZATION = auto()
    MANY_KUSTOMIZATIONS = auto()
    UNREADABLE = auto()


class Obstacle(Struct, frozen=True):
    blocker: Blocker
    entry: str
    """The path or URL as written."""
    field: Field = ()
    """Where it stands in the step's value."""
    name: str = ""
    """What the entry names in the artifact; for UNREADABLE, the file."""
    reason: Message | None = None
    """Why a remote entry was not fetched, if that was tried."""
    is_absent: bool = False
    """Its host says that there is no such ref or file."""


class Fetch(Struct, frozen=True):
    """A remote entry that was fetched into the layout's artifact."""

    entry: str
    field: Field
    name: str
    root: str
    """The directory that holds its repository, or the file alone."""
    needed_credentials: bool


class Step(Struct, frozen=True, eq=False, dict=True):
    """One item of a list in a kustomization, or one field that is no list."""

    directory: str
    field: str
    value: Any
    is_item: bool
    file: File | None = None
    """The kustomization file that has it."""
    position: int | None = None
    """In that file's list."""
    spec_field: Field | None = None
    """Where the Flux Kustomization has it."""
    staged: Any = None
    """`value` as kustomize gets it: each path checked, and spelt so that it cannot be taken for a URL."""
    inline: bytes | None = None
    """Contents that kustomize gets as a file, in place of `staged`."""
    reads: tuple[str, ...] = ()
    enters: str | None = None
    obstacle: Obstacle | None = None
    fetches: tuple[Fetch, ...] = ()

    @cached_property
    def location(self) -> Location | None:
        field = (self.field,) if self.position is None else (self.field, self.position)
        return (root := _root_of(self.file)) and root.nearest(field, any_case=True)

    @property
    def is_scanned(self) -> bool:
        """Flux generates it, for a directory that has no kustomization."""
        return self.file is None and self.spec_field is None


class Layer(Struct, frozen=True, eq=False):
    """A directory with a kustomization, written or generated."""

    directory: str
    file: File | None
    header: Data
    steps: tuple[Step, ...]
    is_empty: bool = False
    has_misfits: bool = False
    """Its file has a field that is unknown, or of the wrong type."""

    @property
    def root(self) -> Location | None:
        return _root_of(self.file)

    @property
    def is_component(self) -> bool:
        return self.header.get("kind") == "Component"


class Layout(Struct, frozen=True, eq=False, dict=True):
    artifact: Tree
    directory: str
    layers: Mapping[str, Layer]
    steps: tuple[Step, ...]
    """Of all layers, in the order in which kustomize acts on them."""
    obstacle: Obstacle | None = None
    """What is wrong with the kustomization file at the top. There are no steps then."""
    fetched: Tree | None = None
    """What its remote entries added to the artifact."""

    def within(self, artifact: Tree) -> Layout:
        """The same build, in another artifact that has the same files for it."""
        fetched = self.fetched
        return replace(self, artifact=artifact.with_more(fetched.files, fetched.unseen) if fetched else artifact)

    @cached_property
    def files(self) -> dict[str, File]:
        """Every file that the build reads, by its path in the repository."""
        obstacles = [self.obstacle, *(step.obstacle for step in self.steps)]
        names = [name for step in self.steps for name in step.reads] + [found.name for found in obstacles if found]
        files = [self.artifact.files.get(name) for name in names] + [layer.file for layer in self.layers.values()]
        return {file.path: file for file in files if file}

    def secret_files(self) -> Iterator[str]:
        for step in self.steps:
            is_patch = step.field in PATCH_FIELDS and is_secret_kind(text_at(step.value, "target", "kind"))
            if is_patch or step.field == "secretGenerator":
                yield from (self.artifact.files[name].path for name in step.reads)

    def below(self, directory: str) -> list[Step]:
        """The steps of a layer and of all the layers that it enters."""
        found = reachable([directory], lambda at: (it.enters for it in self.steps if it.directory == at and it.enters))
        return [step for step in self.steps if step.directory in found]


def first_document(file: File) -> Document | None:
    """kustomize ignores the other documents of a kustomization file."""
    return next((document for document in file.blob.documents if document.root or document.problem), None)


def _root_of(file: File | None) -> Location | None:
    document = first_document(file) if file else None
    return Location(file, document.root) if file and document and document.root else None


@lru_cache(maxsize=1024)
def is_secret_kind(kind: str) -> bool:
    """Also a misspelt `Secret`, whose values are just as secret."""
    return kind in ("Secret", "SecretList") or bool(nearest(kind, ["Secret"]))
