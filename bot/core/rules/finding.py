"""What a rule yields: a finding, with candidates for its fix."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.fleet import Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import FLUX_KUSTOMIZE, Kustomization, Object
from bot.core.message import Message
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.values import Field

Severity = Literal["error", "warning"]
Hook = Literal["failure", "object", "release", "cluster", "repository", "change", "fleet_change", "comments"]

MOST_LINES_MARKED = 12
"""A longer span would no longer point at anything."""


class Fix(Struct, frozen=True):
    """A candidate. It is shown only once the edited tree has been analysed."""

    title: Message
    edits: tuple[Edit, ...]
    safe: bool = False
    changes: frozenset[Object] = frozenset()
    """The objects that it means to change."""
    adds_objects: bool = False
    """It means to bring objects into a build."""

    @property
    def may_add_objects(self) -> bool:
        return self.adds_objects or any(each.is_flux_kustomization for each in self.changes)


class Consequence(Enum):
    """What happens if the rule is right."""

    FAILURE = auto()
    """Flux fails to build or to apply a Kustomization."""
    NOT_READY = auto()
    """Flux applies the object, and it never works."""
    MISTAKE = auto()
    """Nothing fails, but the result is very likely not what the author meant."""


class Identity(NamedTuple):
    """By this an old fault stays old. It has no line and no message, since those change with the text around it."""

    rule: str
    cluster: str
    subject: str
    """An object's id, or else a file's path."""
    field: str


class Finding(Struct, frozen=True, eq=False, dict=True):
    """One fault in one cluster."""

    consequence: Consequence
    message: Message
    place: Span | Callable[[], Span]
    """Tracing a field to its line can take several builds, so a function puts that off until it is needed."""
    owner: Kustomization | None = None
    subject: str = ""
    """An object's id. Empty if the fault is the file's."""
    field: str = ""
    label: Message | None = None
    outcome: Message | None = None
    """What would happen, if that is not simply that its Kustomization fails."""
    flux_says: str = ""
    notes: tuple[Message, ...] = ()
    """The evidence."""
    help: Message | None = None
    example: str = ""
    fixes: tuple[Fix, ...] | Callable[[], tuple[Fix, ...]] = ()
    """The best first. A function is called only if the finding is shown with its fix."""
    doubts: tuple[Message, ...] = ()
    """Why the consequence may not follow. With any, it is no error."""
    explains: tuple[Span, ...] = ()
    """What other rules find in its object at these places follows from it. It takes the worst of their severities."""
    causes: tuple[Span, ...] = ()
    """What other rules find in other objects at these places follows from it."""
    depends_on_kustomization_spec: bool = False
    """A setting of the Flux Kustomization could cure it, so it is no error where that Kustomization is not known."""
    rule: str = ""
    hook: Hook = "object"
    """The analysis fills in which rule found it, and through which of its hooks."""
    level: Severity | None = None
    """The severity that the settings give its rule, if they do."""

    @cached_property
    def span(self) -> Span:
        return self.place() if callable(self.place) else self.place

    @cached_property
    def candidates(self) -> tuple[Fix, ...]:
        return self.fixes() if callable(self.fixes) else self.fixes

    @property
    def fails(self) -> bool:
        """Whether it is certain to fail in the cluster. The settings decide what blocks, and cannot change this."""
        return self.consequence is not Consequence.MISTAKE and not self.doubts

    @property
    def severity(self) -> Severity:
        return self.level or ("error" if self.fails else "warning")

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
    def needs_base(self) -> bool:
        return self.hook in ("change", "fleet_change")

    @property
    def hides_others(self) -> bool:
        """It stops a build, or a Flux Kustomization whose own build may then not be seen."""
        return self.stops_build or (self.fails and self.subject.startswith(FLUX_KUSTOMIZE))

    def doubted(self, *reasons: Message | None) -> Finding:
        return replace(self, doubts=(*self.doubts, *filter(None, reasons))) if any(reasons) else self


def at_field(rendered: Object, field: Field, fleet: Fleet) -> Callable[[], Span]:
    """The place of the text that a person must edit to change the field."""
    return lambda: span_of(fleet.locate.field(rendered, field), rendered)


def span_of(location: Location | None, fallback: Kustomization | Object) -> Span:
    return location.span if location else Span(home_of(fallback))


def fix_of(
    title: Message, *edits: Edit | None, safe: bool = False, changes: Iterable[Object] = (), adds_objects: bool = False
) -> tuple[Fix, ...]:
    """One fix, or none if any of its edits could not be made."""
    made = tuple(dict.fromkeys(edit for edit in edits if edit))
    return (Fix(title, made, safe, frozenset(changes), adds_objects),) if made and all(edits) else ()
