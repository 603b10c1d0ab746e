"""Pairs the clusters of base and head, and their objects."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from msgspec import Struct

from bot.core.analysis.diff.sides import Side, in_doubt, release_of
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.message import Message, msg
from bot.core.model.counterparts import counterparts
from bot.core.source.values import Unknown, is_same, text_at

_VARIABLE = re.compile(r"\$\{#?(\w+)")


class Pair(Struct, frozen=True):
    """An object in base and head. One that is None is surely absent."""

    cluster: str
    old: Object | None
    new: Object | None
    has_one_sided_variable: bool = False
    """It uses a variable that only one side knows."""

    @property
    def versions(self) -> tuple[Object, ...]:
        return tuple(each for each in (self.old, self.new) if each)


class Comparison:
    """Of one cluster."""

    def __init__(self, name: str, base: Cluster | None, head: Cluster | None) -> None:
        self.name, self.base, self.head = name, Side(base, msg("in the base")), Side(head, msg("after this change"))
        self.pairs: list[Pair] = []
        self.withheld: dict[Message, None] = {}
        """Why some objects have no pair."""
        for old, new in _matched(self.base.objects, self.head.objects):
            if old and new:
                self._compare(old, new)
            elif old:
                self._place(Pair(name, old, None), self.base, self.head)
            else:
                self._place(Pair(name, None, new), self.head, self.base)
        for release in head.releases if head else ():
            self._add_definitions(release)

    def _add_definitions(self, release: Release) -> None:
        """Those of a chart's `crds/`. Helm never deletes one, and updates it only if told to."""
        before = self.base.release_like(release.declaration)
        is_unseen = before.objects is None if before else self.base.why_it_may_hold(release.declaration, self.head)
        if is_unseen or not (definitions := _definitions(release)):
            return
        known, current = (
            _definitions(before) if before else {},
            {text_at(each, "metadata", "name") for each in release.crds},
        )
        for key, new in definitions.items():
            if key in self.head.by_id or key in self.base.by_id:
                continue
            if key not in known or (new.name in current and known[key].data != new.data):
                self.pairs.append(Pair(self.name, known.get(key), new))

    def _compare(self, old: Object, new: Object) -> None:
        if is_same(old.data, new.data) and old.owner.id == new.owner.id:
            return
        doubts = [
            own.why_it_sees_less(each.owner, other) or (None if twin.in_doubt else in_doubt(each))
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
        doubt = (own.why_it_sees_less(owner, other) or in_doubt(rendered)) if rendered.in_doubt else None
        if reason := other.why_it_may_hold(rendered, own) or doubt or self._haze(rendered):
            self.withheld[reason] = None
        else:
            self.pairs.append(pair)

    def _haze(self, rendered: Object) -> Message | None:
        old, new = self.base.owner_like(rendered.owner), self.head.owner_like(rendered.owner)
        names = _VARIABLE.findall(rendered.printed.text) if old and new else []
        if old and new and any(_is_unknown(name, old) != _is_unknown(name, new) for name in names):
            return msg("some variables of Kustomization {} are known on one side only", new.id)
        parent = rendered.maker if isinstance(rendered, MadeObject) else rendered.owner.declaration
        return self._haze(parent) if isinstance(parent, Object) and parent is not rendered else None


def clusters(head: Fleet, base: Fleet) -> Iterator[Comparison | tuple[str, Message]]:
    """Each cluster compared, or its name and why it cannot be."""
    for old, new in counterparts(head, base):
        if new and not old and base.tree.is_directory(new.name):
            yield new.name, msg("no cluster was found here in the base")
        elif old and not new and head.tree.is_directory(old.name):
            yield old.name, msg("no cluster is found here after this change")
        elif newest := new or old:
            yield Comparison(newest.name, old, new)


def _definitions(release: Release) -> dict[str, ChartObject]:
    maker = release.declaration
    made = (
        ChartObject(data, maker.owner, maker.position, maker=maker, template="crds")
        for data in (*release.first_crds, *release.crds)
    )
    return {each.id: each for each in made}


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


def _is_unknown(name: str, owner: Kustomization) -> bool:
    variable = owner.variables.get(name)
    return isinstance(variable.value, Unknown) if variable else owner.has_unseen_variables
