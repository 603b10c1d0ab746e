"""Pairs the objects of base and head, and tells what is absent from what is merely out of sight."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

from bot.core.analysis.diff.holes import broken_part, unseen_parts
from bot.core.analysis.veil import with_charts
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.prose import Prose, say
from bot.core.source.values import Unknown

_VARIABLE = re.compile(r"\$\{#?(\w+)")


@dataclass(frozen=True)
class Pair:
    """An object in base and head. One that is None is surely absent."""

    cluster: str
    old: Object | None
    new: Object | None
    is_hazy: bool = False
    """It uses a variable that only one side knows."""

    @property
    def versions(self) -> tuple[Object, ...]:
        return tuple(each for each in (self.old, self.new) if each)


class Side:
    """A cluster in the base or in the head."""

    def __init__(self, cluster: Cluster | None, words: Prose) -> None:
        self.words = words
        self.objects = list(with_charts(cluster)) if cluster else []
        self.owners = {_key(each): each for each in cluster.kustomizations} if cluster else {}
        self._releases = {each.declaration.id: each for each in cluster.releases} if cluster else {}
        self._broken: dict[str, set[Hashable]] = defaultdict(set)
        for failure in cluster.failures if cluster else ():
            self._broken[_key(failure.owner)].add(broken_part(failure))

    @cached_property
    def by_id(self) -> dict[str, Object]:
        return {each.id: each for each in self.objects}

    def owner_like(self, other: Kustomization) -> Kustomization | None:
        return self.owners.get(_key(other))

    def release_like(self, declaration: Object) -> Release | None:
        return self._releases.get(declaration.id)

    def why_it_sees_less(self, owner: Kustomization, other: Side) -> Prose | None:
        """Of a Kustomization that this side declares. None if it sees all of the build that the other side sees."""
        own = self.owner_like(owner)
        if self._broken[_key(owner)] - other._broken[_key(owner)]:
            return say("Kustomization {} does not build {}", owner.id, self.words)
        if not own:
            return self.unbuilt(owner.id)
        return partly_unseen(owner) if unseen_parts(own) - unseen_parts(other.owner_like(owner)) else None

    def why_it_may_hold(self, rendered: Object, other: Side) -> Prose | None:
        """Of an object that only the other side shows. None if this side surely lacks it."""
        if isinstance(rendered, MadeObject) and rendered.maker.id not in self.by_id:
            return self.why_it_may_hold(rendered.maker, other)
        if isinstance(rendered, ChartObject):
            release = self.release_like(rendered.maker)
            return None if release and release.objects is not None else unrendered(rendered.maker)
        if isinstance(rendered, MadeObject) and rendered.maker.id not in self._makers:
            return say("what {} makes was not seen {}", rendered.maker.title, self.words)
        owner, parent = rendered.owner, rendered.owner.declaration
        if not self.owner_like(owner):
            if owner.is_root or not isinstance(parent, Object):
                return None
            if parent.id not in self.by_id:
                return self.why_it_may_hold(parent, other)
        return self.why_it_sees_less(owner, other)

    def unbuilt(self, name: str) -> Prose:
        return say("Kustomization {} was not built {}", name, self.words)

    @cached_property
    def _makers(self) -> set[str]:
        return {each.maker.id for each in self.objects if isinstance(each, MadeObject)}


class Comparison:
    """Of one cluster."""

    def __init__(self, name: str, base: Cluster | None, head: Cluster | None) -> None:
        self.name, self.base, self.head = name, Side(base, say("in the base")), Side(head, say("after this change"))
        self.pairs: list[Pair] = []
        self.withheld: dict[Prose, None] = {}
        """Why some objects have no pair."""
        for old, new in _matched(self.base.objects, self.head.objects):
            if old and new:
                self._compare(old, new)
            elif old:
                self._place(Pair(name, old, None), self.base, self.head)
            else:
                self._place(Pair(name, None, new), self.head, self.base)

    def _compare(self, old: Object, new: Object) -> None:
        if old.data == new.data and old.owner.id == new.owner.id:
            return
        doubts = [
            own.why_it_sees_less(each.owner, other) or (None if twin.in_doubt else partly_unseen(each.owner))
            for each, twin, own, other in ((new, old, self.head, self.base), (old, new, self.base, self.head))
            if each.in_doubt
        ]
        doubt, haze = next(filter(None, doubts), None), self._haze(new) or self._haze(old)
        if reason := doubt or haze:
            self.withheld[reason] = None
        if not doubt:
            self.pairs.append(Pair(self.name, old, new, bool(haze)))

    def _place(self, pair: Pair, own: Side, other: Side) -> None:
        (rendered,) = pair.versions
        owner = rendered.owner
        doubt = (own.why_it_sees_less(owner, other) or partly_unseen(owner)) if rendered.in_doubt else None
        if reason := other.why_it_may_hold(rendered, own) or doubt or self._haze(rendered):
            self.withheld[reason] = None
        else:
            self.pairs.append(pair)

    def _haze(self, rendered: Object) -> Prose | None:
        old, new = self.base.owner_like(rendered.owner), self.head.owner_like(rendered.owner)
        names = _VARIABLE.findall(rendered.printed.text) if old and new else []
        if old and new and any(_is_unknown(name, old) != _is_unknown(name, new) for name in names):
            return say("some variables of Kustomization {} are known on one side only", new.id)
        parent = rendered.maker if isinstance(rendered, MadeObject) else rendered.owner.declaration
        return self._haze(parent) if isinstance(parent, Object) and parent is not rendered else None


def clusters(head: Fleet, base: Fleet) -> Iterator[Comparison | tuple[str, Prose]]:
    """Each cluster compared, or its name and why it cannot be."""
    before, after = ({each.name: each for each in fleet.clusters} for fleet in (base, head))
    gone = [each for name, each in before.items() if name not in after]
    for name, new in after.items():
        old = before.get(name) or next((each for each in gone if _is_renamed(each, new, head)), None)
        gone = [each for each in gone if each is not old]
        if old or not base.tree.is_directory(name):
            yield Comparison(name, old, new)
        else:
            yield name, say("no cluster was found here in the base")
    for old in gone:
        if head.tree.is_directory(old.name):
            yield old.name, say("no cluster is found here after this change")
        else:
            yield Comparison(old.name, old, None)


def release_of(rendered: Object) -> str:
    return full_name(rendered.maker) if isinstance(rendered, ChartObject) else ""


def full_name(rendered: Object) -> str:
    return "/".join(filter(None, (rendered.namespace, rendered.stable_name)))


def unrendered(release: Object) -> Prose:
    return say("the chart of HelmRelease {} was not rendered", full_name(release))


def partly_unseen(owner: Kustomization) -> Prose:
    return say("a part of Kustomization {} was not seen", owner.id)


def _key(owner: Kustomization) -> str:
    """A root is the same one, whatever it is called."""
    return "" if owner.is_root else owner.id


def _matched(old: list[Object], new: list[Object]) -> Iterator[tuple[Object | None, Object | None]]:
    """An object that two Kustomizations apply is matched with its own, and one that moves is followed."""
    keys: list[Callable[[Object], Hashable]] = [
        lambda each: (each.id, each.owner.id, release_of(each)),
        lambda each: each.id,
    ]
    for key in keys:
        waiting, unmatched = defaultdict(list), []
        for each in old:
            waiting[key(each)].append(each)
        for each in new:
            if candidates := waiting.get(key(each)):
                yield candidates.pop(0), each
            else:
                unmatched.append(each)
        old, new = [each for left in waiting.values() for each in left], unmatched
    yield from ((each, None) for each in old)
    yield from ((None, each) for each in new)


def _is_renamed(old: Cluster, new: Cluster, head: Fleet) -> bool:
    before, after = ({each.id for each in cluster.objects} for cluster in (old, new))
    return not head.tree.is_directory(old.name) and 2 * len(before & after) > len(before | after)


def _is_unknown(name: str, owner: Kustomization) -> bool:
    variable = owner.variables.get(name)
    return isinstance(variable.value, Unknown) if variable else owner.has_unseen_variables
