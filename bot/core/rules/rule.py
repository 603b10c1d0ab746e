"""What a rule is: a name, and a function for each hook that it uses. Each is pure, and never builds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Set
from functools import cache
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Failure, Fleet
from bot.core.flux.helm.release import Release
from bot.core.flux.objects import Object
from bot.core.message import Message
from bot.core.model.change import ClusterChange
from bot.core.model.images import Pull
from bot.core.rules.finding import Finding, Hook
from bot.core.settings.ignore_comments import IgnoreComment


class Rule(Struct, frozen=True):
    name: str
    why: Message
    failure: Callable[[Failure, Fleet], Iterable[Finding]] | None = None
    """Explains why a Kustomization does not build."""
    object: Callable[[Object, Cluster, Fleet], Iterable[Finding]] | None = None
    """Gets each object that the cluster will hold: from Git, from ResourceSets and from charts."""
    manifest: Callable[[Object, Cluster, Fleet], Iterable[Finding]] | None = None
    """Like `object`, but without the objects of charts. It is for rules about text in Git, such as a variable."""
    invalid: Callable[[Object, Cluster, Fleet], Iterable[Finding]] | None = None
    """Like `manifest`, but only the objects in which `validate` finds a violation."""
    release: Callable[[Release, Fleet, Fleet | None], Iterable[Finding]] | None = None
    """Checks a HelmRelease against its chart. It gets the base, if any, which may bring a finding only if the change
    touches the release and its chart renders."""
    cluster: Callable[[Cluster, Fleet], Iterable[Finding]] | None = None
    cluster_with_base: Callable[[Cluster, Fleet, Fleet | None], Iterable[Finding]] | None = None
    """Like `cluster`. The base, if there is one, may decide a finding's line, or excuse a finding that it does not have
    itself. It may bring none, since a cluster with no new finding is checked only without it."""
    repository: Callable[[Fleet], Iterable[Finding]] | None = None
    """Checks files, whether Flux reads them or not."""
    change: Callable[[ClusterChange], Iterable[Finding]] | None = None
    """Gets each cluster that both the base and the head have, if the change can affect it."""
    fleet_change: Callable[[Fleet, Fleet], Iterable[Finding]] | None = None
    """Gets the head and the base, for what concerns no single cluster."""
    image: Callable[[Pull], Iterable[Finding]] | None = None
    """Gets each image that the change brings to a cluster, with what its registry says of it."""
    comments: Callable[[Fleet, Fleet, Set[tuple[IgnoreComment, str]]], Iterable[Finding]] | None = None
    """Gets the head, the base, and the ignore comments that stand at a finding, each with that finding's rule."""
    beyond_example: tuple[Literal["error", "fix"], ...] = ()
    """What it can give although its docstring's example shows none. The table in docs/rules.md needs to know."""

    @property
    def hooks(self) -> set[Hook]:
        return {hook for hook in get_args(Hook) if getattr(self, hook)}

    def run(self, hook: Hook, subjects: Iterable[Any], *context: Any) -> list[Finding]:
        """Calls the hook with each subject. The copies that the analysis makes of a finding share one trace."""
        check = getattr(self, hook)
        found = (finding for subject in subjects for finding in check(subject, *context)) if check else ()
        return [replace(it, rule=self.name, hook=hook, place=_once(it.place), fixes=_once(it.fixes)) for it in found]


def _once(value: Any) -> Any:
    return cache(value) if callable(value) else value
