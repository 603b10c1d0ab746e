"""What lowers, raises or excuses a finding: the state of its Kustomization, the settings, and comments."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.analysis.judging.foreign import Border
from bot.core.analysis.judging.members import Members
from bot.core.analysis.judging.verdict import Judged, Verdict
from bot.core.flux.fleet import Fleet
from bot.core.prose import say
from bot.core.rules import invalid_settings
from bot.core.rules.rule import Severity
from bot.core.settings.comments import ignore_reason
from bot.core.settings.model import FILE_NAME, Settings


def verdict_of(found: list[Judged], settings: Settings, fleet: Fleet, base: Fleet | None) -> Verdict:
    standing, ignored, turned_off = [], {}, []
    border, members = Border(fleet, base), Members(fleet)
    for each in found:
        judged = _tempered(members.adapted(Judged(each.rule, border.brought_home(each.finding))))
        rule, finding = judged.rule, judged.finding
        is_fixed = rule is invalid_settings.RULE
        level = None if is_fixed else settings.rules.get(rule.name)
        reason = None if is_fixed else ignore_reason(fleet.tree, finding.span, rule.name)
        if level == "off":
            turned_off.append(judged)
        elif reason:
            ignored[judged] = reason
        else:
            if level and level != finding.severity:
                severity: Severity = "error" if level == "error" else "warning"
                note = say("{} sets this rule to {}", FILE_NAME, level)
                finding = replace(
                    finding, severity=severity, own_severity=finding.severity, notes=(*finding.notes, note)
                )
            if reason == "":
                finding = replace(finding, notes=(*finding.notes, say("an ignore comment counts only with a reason")))
            standing.append(Judged(rule, finding))
    return Verdict(fleet, tuple(standing), base, ignored, tuple(turned_off))


def _tempered(judged: Judged) -> Judged:
    finding, owner = judged.finding, judged.finding.owner
    if finding.severity != "error" or owner is None:
        return judged
    if owner.is_suspended:
        reason = say("Kustomization {} is suspended; this will fail once it is resumed", owner.id)
    elif moving := next((each.foreign for each in owner.lineage() if each.foreign and each.foreign.may_catch_up), None):
        reason = say("{} may hold something else once this is merged", moving.source.title)
    elif owner.is_tentative and finding.rescuable:
        reason = say("a Flux Kustomization that is kept elsewhere may supply it")
    else:
        return judged
    return Judged(judged.rule, replace(finding, severity="warning", notes=(*finding.notes, reason)))
