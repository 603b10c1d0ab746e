"""Decides which of the objects that a cluster's charts render are followed, as those from Git are."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from functools import cache

from msgspec.structs import replace

from bot.core.flux.helm.merged_values import holders_of_values
from bot.core.flux.helm.release import ChartObject, Release, is_helm_release
from bot.core.flux.objects import FLUX_SOURCES, Object, Reference
from bot.core.flux.resource_sets.inputs import PROVIDER
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.flux.variables.writers import Writers, is_written, writers_in
from bot.core.message import Message, msg
from bot.core.source.values import Data, Unknown, map_scalars, value_at

MAX_LEVELS = 10
MAX_FOLLOWED = 500

_FOLLOWED_KINDS = (
    (OPERATOR, "ResourceSet"),
    (OPERATOR, PROVIDER),
    ("source.extensions.fluxcd.io", "ArtifactGenerator"),
)


class ChartFollower:
    """One cluster's. Each round renders all releases again, since a chart may bring what another one needs.

    Once an object is followed, others refer to it, so its release stays as it was rendered then.
    """

    def __init__(self) -> None:
        self.followed: list[ChartObject] = []
        self.releases: list[Release] = []
        self.left_out: dict[ChartObject, Message] = {}
        """The objects that would be followed if they were certain, each with the reason."""
        self.outdated: set[str] = set()
        """The ids of the releases that were followed before all their inputs were there."""
        self._kept: dict[Object, Release] = {}
        self._rounds = 0

    def follow(
        self, releases: Sequence[Release], from_git: Sequence[Object], variables: Set[Reference], waiting: Set[str]
    ) -> list[ChartObject]:
        """The objects to follow that are new in this round.

        `variables` are the objects that Kustomizations take variables from, and `waiting` the ids of releases to skip.
        """
        self.releases, self.left_out = [self._kept.get(each.declaration, each) for each in releases], {}
        for kept, latest in zip(self.releases, releases, strict=True):
            if kept is not latest and _data_of(kept) != _data_of(latest):
                self.outdated.add(kept.declaration.id)
        rendered = [each for each in self.releases if each.objects and each.declaration.id not in waiting]
        if not rendered:
            return []
        holders = {*variables, *(holder for each in releases for holder in holders_of_values(each.declaration))}
        start = len(self.followed)
        writers = cache(lambda: writers_in(each for release in self.releases for each in release.objects or ()))
        taken = {(each.is_local, each.id) for each in (*from_git, *self.followed) if _is_wanted(each, holders)}
        for release in rendered:
            for each, doubt in _with_doubts(release, holders, writers):
                # A second definition is not followed. So a chart that renders its own HelmRelease is rendered once.
                if (each.is_local, each.id) in taken:
                    continue
                if reason := doubt or self._limit():
                    self.left_out[each] = reason
                else:
                    self._kept[release.declaration] = release
                    self.followed.append(each)
                    taken.add((each.is_local, each.id))
        self._rounds += len(self.followed) > start
        self.left_out = {
            each: reason for each, reason in self.left_out.items() if (each.is_local, each.id) not in taken
        }
        return self.followed[start:]

    def _limit(self) -> Message | None:
        if self._rounds >= MAX_LEVELS:
            return msg("charts are nested more than {} deep", MAX_LEVELS)
        if len(self.followed) >= MAX_FOLLOWED:
            return msg("this cluster's charts render more than {} Flux objects", MAX_FOLLOWED)
        return None


def _is_wanted(rendered: Object, holders: Set[Reference]) -> bool:
    if not rendered.name:  # Helm cannot create it
        return False
    if rendered.api_version == "v1":
        return rendered.kind in ("ConfigMap", "Secret") and rendered.reference in holders and rendered.is_local
    if rendered.group == FLUX_SOURCES:
        return rendered.is_local
    is_operated = (rendered.group, rendered.kind) in _FOLLOWED_KINDS
    return is_operated or rendered.is_flux_kustomization or is_helm_release(rendered)


def _with_doubts(
    release: Release, holders: Set[Reference], writers: Callable[[], Writers]
) -> Iterator[tuple[ChartObject, Message | None]]:
    """Each object that matters to Flux, and why the cluster may hold it in another form, or not at all."""
    objects, title = release.objects or (), release.declaration.title
    computed = cache(lambda: _computed_from_unknowns(release))
    for each in (each for each in objects if _is_wanted(each, holders)):
        if each.is_hook:
            doubt = msg("it is a hook of {}", title)
        elif each.asks_cluster:
            doubt = msg("the template of {} that renders it looks at the live cluster", title)
        elif value_at(release.declaration.data, "spec", "suspend") is True:
            doubt = msg("{}, which renders it, is suspended", title)
        elif release.doubt:
            doubt = msg("{} may get another chart: {}", title, release.doubt)
        elif each.in_doubt or each.may_test_unknowns or each in computed():
            doubt = msg("{} renders it from values that are encrypted or made outside Git", title)
        elif each.api_version == "v1" and is_written(each, writers()):
            doubt = msg("another object of a chart writes to it")
        else:
            doubt = None
        yield each, doubt


def _computed_from_unknowns(release: Release) -> set[ChartObject]:
    """The objects that hold an unknown value in a form that looks known: cut short, say, or in base64.

    They come out differently when the unknown values get other stand-ins.
    """
    objects = release.objects or ()
    if not (release.values.unknowns and release.with_values):
        return set()
    values = map_scalars(release.values.data, lambda it: replace(it, reason="") if isinstance(it, Unknown) else it)
    others = release.with_values(values).objects or ()
    if len(others) != len(objects):
        return set(objects)
    return {each for each, other in zip(objects, others, strict=True) if _written(each.data) != _written(other.data)}


def _written(data: Data) -> object:
    return map_scalars(data, lambda value: value.written if isinstance(value, Unknown) else value)


def _data_of(release: Release) -> list[Data]:
    return [each.data for each in release.objects or ()]
