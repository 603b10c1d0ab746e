"""What a rule is, and what it yields. A rule is a pure function: it reads a Fleet, and never builds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Set
from typing import Literal

from msgspec import Struct

from bot.core.flux.fleet import Cluster, Failure, Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.helm.release import Release
from bot.core.flux.objects import Kustomization, Object
from bot.core.message import Message
from bot.core.settings.comments import Comment
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.text import Span

Severity = Literal["error", "warning"]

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


class Finding(Struct, frozen=True, eq=False):
    """One fault in one cluster. Its identity is rule, cluster, subject and field: no line, and no message."""

    severity: Severity
    message: Message
    span: Span
    owner: Kustomization | None = None
    subject: str = ""
    """An object's id. Empty if the fault is the file's."""
    field: str = ""
    label: Message | None = None
    outcome: Message | None = None
    """What would happen, if that is not simply that its Kustomization fails."""
    flux_says: str = ""
    notes: tuple[Message, ...] = ()
    help: Message | None = None
    example: str = ""
    fixes: tuple[Fix, ...] = ()
    """The best first."""
    explains: tuple[Span, ...] = ()
    """What other rules find in its object at these places follows from it. It takes the worst of their severities."""
    causes: tuple[Span, ...] = ()
    """What other rules find in other objects at these places follows from it."""
    depends_on_kustomization_spec: bool = False
    """A setting of the Flux Kustomization could cure it, so it is no error where that Kustomization is not known."""
    own_severity: Severity | None = None
    """What it had before the settings changed it."""

    @property
    def fails(self) -> bool:
        """Whether it is certain to fail in the cluster. The settings decide what blocks, and cannot change this."""
        return (self.own_severity or self.severity) == "error"


class Rule(Struct, frozen=True):
    name: str
    why: Message


class FailureRule(Rule, frozen=True):
    """Explains why a Kustomization does not build."""

    check: Callable[[Failure, Fleet], Iterable[Finding]]


class ObjectRule(Rule, frozen=True):
    """Judges an object that Flux would apply."""

    check: Callable[[Object, Cluster, Fleet], Iterable[Finding]]


class ClusterRule(Rule, frozen=True):
    check: Callable[[Cluster, Fleet], Iterable[Finding]]


class ReleaseRule(Rule, frozen=True):
    """Judges a HelmRelease by its chart. It gets the base, if there is one, to tell which line is to blame."""

    check: Callable[[Release, Fleet, Fleet | None], Iterable[Finding]]


class RepositoryRule(Rule, frozen=True):
    """Judges files, whether Flux reads them or not."""

    check: Callable[[Fleet], Iterable[Finding]]


class ChangeRule(Rule, frozen=True):
    """Judges the head, given the base. It runs only when there is one."""

    check: Callable[[Fleet, Fleet], Iterable[Finding]]


class CommentRule(Rule, frozen=True):
    """Judges the head's ignore comments, given the base and those that stand at a finding, each with its rule."""

    check: Callable[[Fleet, Fleet, Set[tuple[Comment, str]]], Iterable[Finding]]


def span_of(location: Location | None, fallback: Kustomization | Object) -> Span:
    return location.span if location else Span(home_of(fallback))


def fix_of(
    title: Message, *edits: Edit | None, safe: bool = False, changes: Iterable[Object] = (), adds_objects: bool = False
) -> tuple[Fix, ...]:
    """One fix, or none if any of its edits could not be made."""
    made = tuple(dict.fromkeys(edit for edit in edits if edit))
    return (Fix(title, made, safe, frozenset(changes), adds_objects),) if made and all(edits) else ()
