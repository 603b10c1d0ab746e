"""What lowers, raises or excuses a finding: the state of its Kustomization, the settings, and comments."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from functools import cache

from msgspec.structs import replace

from bot.core.analysis.judging.assumed_roots import doubt_from_root
from bot.core.analysis.judging.foreign import Border
from bot.core.analysis.judging.members import Members
from bot.core.analysis.tree_result import TreeResult
from bot.core.flux.fleet import Fleet
from bot.core.message import Message, msg
from bot.core.model.flux_objects import is_suspended
from bot.core.rules import invalid_settings
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.registry import OF_CHANGES
from bot.core.settings.comments import Comment, comments_at, written_since
from bot.core.settings.model import FILE_NAME, LEVELS, Settings
from bot.core.source.tree import Tree


def verdict_of(found: list[Finding], settings: Sequence[Settings], fleet: Fleet, base: Fleet | None) -> TreeResult:
    """Of the levels that the `settings` give a finding, the highest counts."""
    standing, ignored, turned_off = [], {}, []
    border, members = Border(fleet, base), Members(fleet)
    written = cache(lambda: written_since(fleet.tree, base.tree if base else Tree()))
    for each in found:
        finding = _with_doubts(members.adapted(border.relocate_to_repo(each)), fleet)
        if finding.rule == invalid_settings.RULE.name:
            standing.append(finding)
            continue
        level = max((it.rules.get(finding.rule, finding.severity) for it in settings), key=LEVELS.index)
        reason, notes = _excuse(comments_at(fleet.tree, finding.span, finding.rule), finding.rule, written)
        if level == "off":
            turned_off.append(finding)
        elif reason:
            ignored[finding] = reason
        else:
            if level != finding.severity:
                notes.insert(0, msg("{} sets this rule to {}", FILE_NAME, level))
                finding = replace(finding, level="error" if level == "error" else "warning")
            standing.append(replace(finding, notes=(*finding.notes, *notes)) if notes else finding)
    return TreeResult(fleet, tuple(standing), base, ignored, tuple(turned_off))


def _excuse(
    comments: list[Comment], rule: str, written: Callable[[], Set[tuple[Comment, str]]]
) -> tuple[str | None, list[Message]]:
    """The reason of a comment that counts, or else why none does."""
    current = [each for each in comments if rule not in OF_CHANGES or (each, rule) in written()]
    if reason := max((each.reason for each in current), default=None):
        return reason, []
    if current:
        return None, [msg("an ignore comment counts only with a reason")]
    old = msg("the ignore comment here excused an earlier change; to excuse this one, give it a new reason")
    return None, [old] if comments else []


def _with_doubts(finding: Finding, fleet: Fleet) -> Finding:
    if not finding.fails or (owner := finding.owner) is None:
        return finding
    if owner.is_suspended:
        return finding.doubted(msg("Kustomization {} is suspended; this will fail once it is resumed", owner.id))
    if finding.consequence is Consequence.NOT_READY:
        subjects = (each for each in fleet.cluster_of(owner).objects if each.id == finding.subject)
        if paused := next((each for each in subjects if each.owner is owner and is_suspended(each)), None):
            return finding.doubted(msg("{} is suspended; this will fail once it is resumed", paused.title))
    if moving := next((each.foreign for each in owner.lineage() if each.foreign and each.foreign.may_catch_up), None):
        return finding.doubted(msg("{} may hold something else once this is merged", moving.source.title))
    return finding.doubted(doubt_from_root(finding, fleet.tree))
