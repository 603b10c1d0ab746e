"""What a rule yields: a finding, with candidates for its fix."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import FLUX_KUSTOMIZE, Kustomization, Object
from bot.core.message import Message
from bot.core.source.location import Location
from bot.core.source.removed_lines import RemovedLines
from bot.core.source.text import Span
from bot.core.source.values import Field

Severity = Literal["error", "warning"]
Hook = Literal[
    "failure",
    "object",
    "manifest",
    "invalid",
    "release",
    "cluster",
    "cluster_with_base",
    "repository",
    "change",
    "fleet_change",
    "image",
    "comments",
]
Place = Span | Callable[[], Span]
"""Tracing a field to its line can take several builds, so a function puts that off until the line is needed."""


class Consequence(Enum):
    """What happens if the rule is right."""

    FAILURE = auto()
    """Flux fails to build or to apply a Kustomization."""
    NOT_READY = auto()
    """Flux applies the object, and it never works."""
    MISTAKE = auto()
    """Nothing fails, but the result is very likely not what the author meant."""
    UNCHECKED = auto()
    """The rule could not look, as when a host is down. The report lists it as not checked, and not as a finding."""


class Identity(NamedTuple):
    """What makes a finding the same in the base and the head. A line or a message would change with nearby text."""

    rule: str
    cluster: str
    subject: str
    """An object's id, or else a file's path."""
    field: str


class Effect(Struct, frozen=True, eq=False, dict=True):
    """Picks out the findings about one object that merely follow from another finding."""

    subject: str
    place: Place | None = None
    """Where they stand. With None, they are all that the `release` hook finds in this HelmRelease."""

    @cached_property
    def span(self) -> Span | None:
        return self.place() if callable(self.place) else self.place


class Lack(Struct, frozen=True, eq=False):
    """Something that a cluster needs and does not define."""

    title: Message
    file_in: Callable[[Cluster], str]
    """Where another cluster defines it. Empty if that cluster lacks it too."""


class Finding(Struct, frozen=True, eq=False, dict=True):
    """One fault in one cluster."""

    consequence: Consequence
    message: Message
    place: Place
    owner: Kustomization | None = None
    subject: str = ""
    """An object's id. Empty if the fault is the file's."""
    field: str = ""
    label: Message | None = None
    removed: RemovedLines | Callable[[], RemovedLines | None] | None = None
    """The deletion that causes it. A report shows that, and marks nothing at `place`, which is only what is left."""
    outcome: Message | None = None
    """What would happen, if that is not simply that its Kustomization fails."""
    flux_says: str = ""
    notes: tuple[Message, ...] = ()
    """The evidence."""
    help: Message | None = None
    lack: Lack | None = None
    """A new cluster is told where the others have it."""
    example: str = ""
    fixes: tuple[Fix, ...] | Callable[[], tuple[Fix, ...]] = ()
    """The best first. A function is called only if the finding is shown with its fix."""
    doubts: tuple[Message, ...] = ()
    """Why the consequence may not follow. With any, it is no error."""
    suspended_by: tuple[Object, ...] = ()
    """Other objects, such as a release's source, whose suspension would put the failure off."""
    effects: tuple[Effect, ...] = ()
    """The findings that follow from this one. They are left out, and this one fails if any of them does."""
    parts: tuple[Finding, ...] = ()
    """If it sums up several things that were not checked, each of them at its own line."""
    merge_key: Hashable = None
    """Of a rule's findings with an equal key at one place, only the worst is kept, with a note of the other objects."""
    group_key: str = ""
    """A rule's findings at one place are shown as one if this is equal, or else if `field` is. Unlike merged findings,
    each is still compared with the base, so a new one among old ones is reported."""
    depends_on_kustomization_spec: bool = False
    """A setting of the Flux Kustomization could cure it, so it is no error where that Kustomization is not known."""
    needs_all_clusters: bool = False
    """It is reported only if every cluster that reads its file has it too. So its rule need not look at the others."""
    is_advice: bool = False
    """Nothing goes wrong as things stand. Unless a change brings it, a reader gets it grouped with its like."""
    is_foreign: bool = False
    """It lies in the fleet that this repository names, so it is reported only if a change here brings it."""
    policy: str = ""
    """The name of the policy that it comes from. The settings and ignore comments can name it as `RULE/POLICY`."""
    is_locked: bool = False
    """The organisation lets no repository excuse it."""
    rule: str = ""
    hook: Hook = "object"
    """The analysis fills in which rule found it, and through which of its hooks."""
    level: Severity | None = None
    """The severity that the settings give its rule, if they do. A house rule that denies starts as an error."""

    @cached_property
    def span(self) -> Span:
        return self.place() if callable(self.place) else self.place

    @cached_property
    def removed_lines(self) -> RemovedLines | None:
        return self.removed() if callable(self.removed) else self.removed

    @cached_property
    def candidates(self) -> tuple[Fix, ...]:
        return self.fixes() if callable(self.fixes) else self.fixes

    @property
    def fails(self) -> bool:
        """Whether it is certain to fail in the cluster. The settings decide what blocks, and cannot change this."""
        return self.consequence in (Consequence.FAILURE, Consequence.NOT_READY) and not self.doubts

    @property
    def severity(self) -> Severity:
        return self.level or ("error" if self.fails else "warning")

    def path(self) -> str:
        return self.span.path

    @property
    def names(self) -> tuple[str, ...]:
        """By which the settings can name it, the narrowest first."""
        return (f"{self.rule}/{self.policy}", self.rule) if self.policy else (self.rule,)

    @property
    def cluster(self) -> str:
        return self.owner.cluster if self.owner else ""

    @property
    def identity(self) -> Identity:
        return Identity(self.rule, self.cluster, self.subject or self.span.path, self.field)

    @property
    def stops_build(self) -> bool:
        return self.hook == "failure"

    @property
    def is_about_one_object(self) -> bool:
        return self.hook in ("object", "manifest", "invalid")

    @property
    def needs_base(self) -> bool:
        return self.hook in ("change", "fleet_change", "image")

    @property
    def hides_others(self) -> bool:
        """It stops a build, or a Flux Kustomization whose own build may then not be seen."""
        return self.stops_build or (self.fails and self.subject.startswith(FLUX_KUSTOMIZE))

    def noted(self, *notes: Message | None) -> Finding:
        return replace(self, notes=(*self.notes, *filter(None, notes))) if any(notes) else self

    def doubted(self, *reasons: Message | None) -> Finding:
        return replace(self, doubts=(*self.doubts, *filter(None, reasons))) if any(reasons) else self


def build_error(owner: Kustomization, message: Message, place: Place, field: str = "", flux_says: str = "") -> Finding:
    """A fault of a file, and not of an object, that stops a Kustomization."""
    return Finding(Consequence.FAILURE, message, place, owner, field=field, flux_says=flux_says)


def at_field(rendered: Object, field: Field, fleet: Fleet) -> Callable[[], Span]:
    """The place of the text that a person must edit to change the field."""
    return lambda: span_of(fleet.locate.field(rendered, field), rendered)


def span_of(location: Location | None, fallback: Kustomization | Object) -> Span:
    return location.span if location else Span(source_file_of(fallback))
