"""Shows once what many objects undergo, the most telling change first."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import get_args

from msgspec.structs import replace

from bot.core.analysis.diff.changes import DEFINITION, Action, Change, Passage

_ITEM = re.compile(r"\[[^]]*\]")


def grouped(changes: Sequence[Change]) -> tuple[Change, ...]:
    """Each of `changes` has one subject."""
    alike = defaultdict(list)
    for each in _factored(changes):
        kind = each.subjects[0].kind if each.action == "added" else None
        alike[each.action, each.why_it_stays, kind, *map(_likeness, each.passages)].append(each)
    joined = (replace(group[0], subjects=tuple(each.subjects[0] for each in group)) for group in alike.values())
    return tuple(sorted(joined, key=_rank))


def _factored(changes: Sequence[Change]) -> Iterator[Change]:
    """Where an object changes further in some clusters, what all share stands apart."""
    by_object = defaultdict(list)
    for each in changes:
        by_object[each.action, replace(each.subjects[0], cluster="")].append(each)
    for group in by_object.values():
        shared = set.intersection(*(set(map(_likeness, each.passages)) for each in group))
        for each in group:
            common = tuple(passage for passage in each.passages if _likeness(passage) in shared)
            own = tuple(passage for passage in each.passages if _likeness(passage) not in shared)
            yield from (replace(each, passages=common), replace(each, passages=own)) if common and own else (each,)


def _likeness(passage: Passage) -> Hashable:
    """Unchanged lines, and the names and positions of items, may differ from one cluster to the next."""
    return _ITEM.sub("", passage.where), *(line for line in passage.lines if line[0] != " ")


def _rank(change: Change) -> tuple[bool, bool, int, str, str]:
    """What goes; then what the author wrote before what charts make of it; definitions last."""
    first, is_rendered = change.subjects[0], change.action in ("changed", "added")
    is_derived = all(each.release for each in change.subjects)
    position = get_args(Action).index(change.action)
    return is_rendered and first.kind == DEFINITION, is_rendered and is_derived, position, first.name, first.kind
