"""A cluster's findings and outline as plain data that needs none of its objects, and so holds no Secret's value."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from bot.core.analysis.judging.verdict import Judged, TreeResult
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.flux.objects import Kustomization
from bot.core.flux.outline import Outline
from bot.core.message import Message
from bot.core.rules.registry import RULES
from bot.core.rules.rule import Finding, Severity
from bot.core.source.text import Span


class Keepsake(Struct, frozen=True):
    rule: int
    """Its place among all rules, since a name is shared by a rule's parts."""
    owner: tuple[str, str, str]
    is_tentative: bool
    severity: Severity
    own_severity: Severity | None
    message: Message
    span: Span
    subject: str
    field: str
    label: Message | None
    outcome: Message | None
    flux_says: str
    notes: tuple[Message, ...]
    help: Message | None
    example: str
    edits: frozenset[str]
    """The files that its candidate fixes edit."""
    may_reach_further: bool
    """With one of those, the cluster may read other files."""
    is_off: bool
    excuse: str | None
    """The reason that an ignore comment gives."""

    @property
    def is_preexisting(self) -> bool:
        return not self.is_off and not self.excuse

    def revived(self) -> Judged:
        owner = Kustomization(*self.owner, {}, None, is_tentative=self.is_tentative)
        words = self.label, self.outcome, self.flux_says, self.notes, self.help, self.example
        finding = Finding(self.severity, self.message, self.span, owner, self.subject, self.field, *words)
        return Judged(RULES[self.rule], replace(finding, own_severity=self.own_severity))


def keepsakes(verdict: TreeResult, cluster: str, secrets: Secrets) -> Iterator[Keepsake]:
    for judged in verdict.everything:
        if (owner := judged.finding.owner) and owner.cluster == cluster:
            finding = secrets.finding(judged.finding)
            yield Keepsake(
                next(place for place, rule in enumerate(RULES) if rule is judged.rule),
                (owner.cluster, owner.namespace, owner.name),
                owner.is_tentative,
                finding.severity,
                finding.own_severity,
                finding.message,
                finding.span,
                finding.subject,
                finding.field,
                finding.label,
                finding.outcome,
                finding.flux_says,
                finding.notes,
                finding.help,
                finding.example,
                frozenset(edit.path for fix in finding.fixes for edit in fix.edits),
                any(fix.may_add_objects for fix in finding.fixes),
                judged in verdict.turned_off,
                verdict.ignored.get(judged),
            )


def masked(outline: Outline, secrets: Secrets) -> Outline:
    return replace(
        outline,
        gaps=tuple(replace(gap, reason=secrets.prose(gap.reason)) for gap in outline.gaps),
        assumptions=tuple(map(secrets.prose, outline.assumptions)),
        unrendered=tuple(
            replace(each, name=secrets.name(each.name), lack=secrets.prose(each.lack)) for each in outline.unrendered
        ),
    )
