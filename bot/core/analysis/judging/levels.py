"""What lowers, raises or excuses a finding: the state of its Kustomization, the settings, and comments."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from functools import cache

from msgspec.structs import replace

from bot.core.analysis.judging.assumed_roots import doubt_from_root
from bot.core.analysis.judging.foreign import Border
from bot.core.analysis.judging.members import Members
from bot.core.analysis.judging.verdict import Judged, TreeResult
from bot.core.flux.fleet import Fleet
from bot.core.message import Message, msg
from bot.core.rules import invalid_settings
from bot.core.rules.registry import OF_CHANGES
from bot.core.rules.rule import Severity
from bot.core.settings.comments import Comment, comments_at, written_since
from bot.core.settings.model import FILE_NAME, LEVELS, Settings
from bot.core.source.tree import Tree


def verdict_of(found: list[Judged], settings: Sequence[Settings], fleet: Fleet, base: Fleet | None) -> TreeResult:
    """Of the levels that the `settings` give a finding, the highest counts."""
    standing, ignored, turned_off = [], {}, []
    border, members = Border(fleet, base), Members(fleet)
    written = cache(lambda: written_since(fleet.tree, base.tree if base else Tree()))
    for each in found:
        judged = _tempered(members.adapted(Judged(each.rule, border.relocate_to_repo(each.finding))), fleet)
        rule, finding = judged.rule, judged.finding
        if rule is invalid_settings.RULE:
            standing.append(judged)
            continue
        level = max((it.rules.get(rule.name, finding.severity) for it in settings), key=LEVELS.index)
        reason, notes = _excuse(comments_at(fleet.tree, finding.span, rule.name), rule.name, written)
        if level == "off":
            turned_off.append(judged)
        elif reason:
            ignored[judged] = reason
        else:
            if level != finding.severity:
                severity: Severity = "error" if level == "error" else "warning"
                notes.insert(0, msg("{} sets this rule to {}", FILE_NAME, level))
                finding = replace(finding, severity=severity, own_severity=finding.severity)
            standing.append(Judged(rule, replace(finding, notes=(*finding.notes, *notes))))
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


def _tempered(judged: Judged, fleet: Fleet) -> Judged:
    finding, owner = judged.finding, judged.finding.owner
    if finding.severity != "error" or owner is None:
        return judged
    if owner.is_suspended:
        reason = msg("Kustomization {} is suspended; this will fail once it is resumed", owner.id)
    elif moving := next((each.foreign for each in owner.lineage() if each.foreign and each.foreign.may_catch_up), None):
        reason = msg("{} may hold something else once this is merged", moving.source.title)
    elif doubt := doubt_from_root(judged, fleet.tree):
        reason = doubt
    else:
        return judged
    return Judged(judged.rule, replace(finding, severity="warning", notes=(*finding.notes, reason)))
