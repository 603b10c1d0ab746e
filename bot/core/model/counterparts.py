"""Which cluster of the base each cluster of the head was."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet


def counterparts(head: Fleet, base: Fleet) -> Iterator[tuple[Cluster | None, Cluster | None]]:
    """Each as it was and as it is. One whose directory went is followed to a new one with mostly the same objects."""
    before, after = ({each.name: each for each in fleet.affected} for fleet in (base, head))
    gone = [each for name, each in before.items() if name not in after]
    for name, new in after.items():
        old = before.get(name) or next((each for each in gone if _is_renamed(each, new, head)), None)
        gone = [each for each in gone if each is not old]
        yield old, new
    yield from ((old, None) for old in gone)


def _is_renamed(old: Cluster, new: Cluster, head: Fleet) -> bool:
    before, after = ({each.id for each in cluster.objects} for cluster in (old, new))
    return not head.tree.is_directory(old.name) and 2 * len(before & after) > len(before | after)
