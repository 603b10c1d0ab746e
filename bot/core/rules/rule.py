"""What a rule is: a name, and a function for each hook that it uses. Each is pure, and never builds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Set
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Failure, Fleet
from bot.core.flux.helm.release import Release
from bot.core.flux.objects import Object
from bot.core.message import Message
from bot.core.model.change import ClusterChange
from bot.core.rules.finding import Finding, Hook
from bot.core.settings.comments import Comment


class Rule(Struct, frozen=True):
    name: str
    why: Message
    failure: Callable[[Failure, Fleet], Iterable[Finding]] | None = None
    """Explains why a Kustomization does not build."""
    object: Callable[[Object, Cluster, Fleet], Iterable[Finding]] | None = None
    """Gets each object that Flux would apply."""
    release: Callable[[Release, Fleet, Fleet | None], Iterable[Finding]] | None = None
    """Judges a HelmRelease by its chart. It gets the base, if there is one, to tell which line is to blame."""
    cluster: Callable[[Cluster, Fleet], Iterable[Finding]] | None = None
    repository: Callable[[Fleet], Iterable[Finding]] | None = None
    """Judges files, whether Flux reads them or not."""
    change: Callable[[ClusterChange], Iterable[Finding]] | None = None
    """Gets each cluster that both the base and the head have, if the change can affect it."""
    fleet_change: Callable[[Fleet, Fleet], Iterable[Finding]] | None = None
    """Gets the head and the base, for what concerns no single cluster."""
    comments: Callable[[Fleet, Fleet, Set[tuple[Comment, str]]], Iterable[Finding]] | None = None
    """Judges the head's ignore comments, given the base and those that stand at a finding, each with its rule."""

    def run(self, hook: Hook, *arguments: Any) -> list[Finding]:
        check = getattr(self, hook)
        return [replace(each, rule=self.name, hook=hook) for each in check(*arguments)] if check else []
