"""Tells, without an analysis, whether a push to the base branch can change a pull request's verdict."""

from __future__ import annotations

from enum import Enum, auto

from bot.core.analysis.footprint import Footprint, with_earlier_tags
from bot.core.analysis.unread import differ_in_unread_files, differing_files
from bot.core.source.merge import merge_trees
from bot.core.source.tree import Tree, parent


class Reach(Enum):
    UNREAD = auto()
    """It cannot: no analysis reads what was pushed, or that is only image tags outside the footprint."""
    NO_CHANGE = auto()
    """No analysis reads what the pull request changes, so its verdict is that of an empty change."""
    NEAR = auto()
    """It can, and may well: both change files in one directory."""
    FAR = auto()
    """It can, but they change different directories."""


def reach(head: Tree, merge_base: Tree, earlier: Tree, tip: Tree, footprint: Footprint | None = None) -> Reach:
    """`footprint` is that of the analysis with the `earlier` base."""
    seen = tip if footprint is None else with_earlier_tags(tip, earlier, footprint)
    if differ_in_unread_files(earlier, seen):
        before, after = (merge_trees(head, base, merge_base) for base in (earlier, seen))
        if before.conflict == after.conflict and differ_in_unread_files(before.result, after.result):
            return Reach.UNREAD
    after = merge_trees(head, tip, merge_base)
    if after.conflict is None and differ_in_unread_files(tip, after.result):
        return Reach.NO_CHANGE
    pushed, own = ({*map(parent, differing_files(*pair))} for pair in ((earlier, tip), (merge_base, head)))
    return Reach.FAR if pushed.isdisjoint(own) else Reach.NEAR
