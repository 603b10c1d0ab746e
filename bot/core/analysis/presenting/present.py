"""Turns groups of findings into the diagnostics of a report. This is the one place where Secrets are masked."""

from __future__ import annotations

import hashlib
import re
from collections import Counter

from msgspec.structs import replace

from bot.core.analysis.presenting.edited import earlier_lines, replacement, with_removal
from bot.core.analysis.presenting.excuses import explained
from bot.core.analysis.presenting.hunks import as_proved
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.report import Deletion, Diagnostic, Excerpt, ProvedFix
from bot.core.analysis.tree_result import FindingGroup
from bot.core.fixes.fix import Fix
from bot.core.message import Message, listing, msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.registry import WHY
from bot.core.source.merge import MergeResult, edits_in_head, nearest_in_head, span_in_head
from bot.core.source.text import Text
from bot.core.source.tree import File, Tree

_LONGEST_QUOTE = 700
_LONGEST_REFUSAL = 3000


class Presenter:
    def __init__(self, secrets: Secrets, merge: MergeResult | None = None) -> None:
        """With a `merge`, of which the findings' tree is the result, lines are those of its head."""
        self.secrets, self._merge = secrets, merge or MergeResult(secrets.tree, secrets.tree, Tree())
        self._fingerprints: Counter[str] = Counter()

    def diagnostic(self, group: FindingGroup, fix: Fix | None = None) -> Diagnostic:
        edited = self._with_edit(group[0])
        masked = self.secrets.finding(replace(edited, place=group[0].span, fixes=(fix,) if fix else ()))
        rule, (finding, file) = group[0].rule, self._in_head(masked)
        span, text = finding.span, file.text if file else Text("")
        first, last = text.lines_of(span)
        top, said = max(1, first - 1), finding.flux_says
        refusal = chart_refusal(said)
        lines = self.secrets.lines(group[0].span.path, text)[top - 1 : last]
        shown = Diagnostic(
            self._fingerprint(group),
            rule,
            finding.severity,
            finding.message,
            span.path,
            first,
            last,
            text.column_of(span.start) + 1,
            max(span.end, span.start) - text.start_of(last) + 1,
            Excerpt(top, lines),
            finding.label,
            tuple(sorted({each.cluster for each in group if each.cluster})),
            self.secrets.message(impact) if (impact := _impact(group, masked, self.secrets)) else None,
            said if len(said) <= _LONGEST_QUOTE else f"{said[:200]} ... {said[200 - _LONGEST_QUOTE :]}",
            (*finding.notes, *_of_other_objects(group), *finding.doubts),
            WHY[rule],
            finding.help,
            finding.example,
            self._proved(finding.candidates[0]) if fix else None,
            all(each.is_advice and each.severity == "warning" for each in group),
            refusal if len(refusal) <= _LONGEST_REFUSAL else f"{refusal[:_LONGEST_REFUSAL]} ...",
            deletion=self._deletion(edited),
        )
        return explained(shown, group[0], self._merge)

    def _deletion(self, finding: Finding) -> Deletion | None:
        if not (removed := finding.removed_lines):
            return None
        file, numbers = removed.file, removed.numbers
        lines = tuple(earlier_lines(file, self.secrets)[numbers.start - 1 : numbers.stop - 1])
        return Deletion(file.path, numbers.start, lines, removed.is_whole_file)

    def _with_edit(self, finding: Finding) -> Finding:
        """With what the change did at its place."""
        old, new = (each.files.get(finding.span.path) for each in (self._merge.base, self._merge.result))
        if not (old and new) or old.blob.digest == new.blob.digest or finding.removed_lines:
            return finding
        if note := replacement(finding, old, new, self.secrets):
            is_repeated = finding.label == msg("it was {}", Message(note.parts[1:2]))
            return replace(finding, label=None if is_repeated else finding.label, notes=(note, *finding.notes))
        return with_removal(finding, old, self._merge.result, self.secrets)

    def _in_head(self, finding: Finding) -> tuple[Finding, File | None]:
        merge, path = self._merge, finding.span.path
        if (span := span_in_head(merge, finding.span)) is None:
            line = merge.result.files[path].text.line_of(finding.span.start)
            note = msg("this is at line {} of {} once merged, which comes from the base branch", line, path)
            finding = replace(finding, notes=(*finding.notes, note))
            if (span := nearest_in_head(merge, finding.span)) is None:
                return finding, merge.result.files[path]
            finding = replace(finding, label=None)
        return replace(finding, place=span), merge.head.files.get(span.path) if path in merge.result.files else None

    def _proved(self, fix: Fix) -> ProvedFix | None:
        edits = edits_in_head(self._merge, fix.edits)
        return as_proved(replace(fix, edits=edits), self._merge.head, self.secrets) if edits else None

    def _fingerprint(self, group: FindingGroup) -> str:
        """A stored format: were it to change, open pull requests would get each comment again."""
        name = min(ascii(each.identity._replace(cluster="")) for each in group) + ascii(group[0].span.path)
        self._fingerprints[name] += 1
        return hashlib.sha256(f"{name}{self._fingerprints[name]}".encode()).hexdigest()[:24]


def chart_refusal(said: str) -> str:
    """The text of a chart's `fail` or `required`, which are all that helm reports in this form."""
    found = re.search(r"execution error at \([^\n]{0,500}?:\d+\): ", said)
    return said[found.end() :].strip() if found else ""


def _of_other_objects(group: FindingGroup) -> list[Message]:
    """One line, such as a chart's version, may have several objects break a policy."""
    count = len({each.subject for each in group if each.policy and each.cluster == group[0].cluster}) - 1
    return [msg("this line does the same to {} more {}", count, msg("objects" if count > 1 else "object"))] * (
        count > 0
    )


def _impact(group: FindingGroup, masked: Finding, secrets: Secrets) -> Message | None:
    """What will happen where it is certain, and else what may."""
    worst = [each for each in group if each.fails] or group
    first, owners = worst[0], [each.owner for each in worst if each.owner]
    outcome = first.outcome and (masked if first is group[0] else secrets.finding(first)).outcome
    clusters = sorted({each.cluster for each in owners})
    if outcome:
        outcome = msg("{} on {}", outcome, listing(clusters)) if clusters else outcome
    elif owners and first.consequence in (Consequence.FAILURE, Consequence.NOT_READY):
        verb, names = msg("build") if group[0].stops_build else msg("apply"), sorted({each.id for each in owners})
        noun = msg("Kustomization") if len(names) == 1 else msg("Kustomizations")
        which = msg("") if all(each.is_tentative for each in owners) else msg("{} {} on ", noun, listing(names))
        outcome = msg("Flux will fail to {} {}{}", verb, which, listing(clusters))
    return _in_doubt(outcome) if outcome and first.doubts else outcome


def _in_doubt(outcome: Message) -> Message:
    return Message(tuple(re.sub(r"\bwill\b", "may", part) if isinstance(part, str) else part for part in outcome.parts))
