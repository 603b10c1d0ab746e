"""Finds the changed objects that an author counts as one: a manifest that each cluster gives another name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import MadeObject, Object
from bot.core.model.change import ClusterChange


def shared_manifests(changes: Iterable[ClusterChange]) -> dict[str, int]:
    """By object id, a number from 1 that those of one manifest share. Two objects in one cluster never share one."""
    by_file: dict[Hashable, dict[ClusterChange, dict[Object, Fleet]]] = defaultdict(lambda: defaultdict(dict))
    for change in changes:
        for pair in change.objects:
            if (each := pair.new or pair.old) and not isinstance(each, MadeObject):
                side = change.after if pair.new else change.before
                by_file[each.printed.origin, each.kind][change][each] = side.fleet
    numbers: dict[str, int] = {}
    by_place: dict[Hashable, int] = {}
    for clusters in by_file.values():
        if len({frozenset(each.id for each in objects) for objects in clusters.values()}) == 1:
            continue  # the usual case, in which no object needs to be traced to its line
        for objects in clusters.values():
            uses = Counter[Hashable]()
            for each, fleet in objects.items():
                if origin := fleet.locate.origin(each):
                    uses[place := (origin.file, origin.line)] += 1
                    number = by_place.setdefault((place, uses[place]), numbers.get(each.id, len(by_place) + 1))
                    numbers.setdefault(each.id, number)
    return numbers
