"""A cluster's findings and outline as plain data that needs none of its objects, and so holds no Secret's value."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.tree_result import TreeResult
from bot.core.flux.objects import Kustomization
from bot.core.flux.summary import ClusterSummary
from bot.core.message import Message
from bot.core.rules.finding import Consequence, Finding, Hook, Severity
from bot.core.source.text import Span


class Keepsake(Struct, frozen=True):
    rule: str
    hook: Hook
    owner: tuple[str, str, str]
    is_tentative: bool
    consequence: Consequence
    level: Severity | None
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
    doubts: tuple[Message, ...]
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

    def revived(self) -> Finding:
        owner = Kustomization(*self.owner, {}, None, is_tentative=self.is_tentative)
        words = self.label, self.outcome, self.flux_says, self.notes, self.help, self.example
        finding = Finding(self.consequence, self.message, self.span, owner, self.subject, self.field, *words)
        return replace(finding, rule=self.rule, hook=self.hook, level=self.level, doubts=self.doubts)


def keepsakes(verdict: TreeResult, cluster: str, secrets: Secrets) -> Iterator[Keepsake]:
    for judged in verdict.everything:
        if (owner := judged.owner) and owner.cluster == cluster:
            finding = secrets.finding(judged)
            yield Keepsake(
                finding.rule,
                finding.hook,
                (owner.cluster, owner.namespace, owner.name),
                owner.is_tentative,
                finding.consequence,
                finding.level,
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
                finding.doubts,
                frozenset(edit.path for fix in finding.candidates for edit in fix.edits),
                any(fix.may_add_objects for fix in finding.candidates),
                judged in verdict.turned_off,
                verdict.ignored.get(judged),
            )


def masked(summary: ClusterSummary, secrets: Secrets) -> ClusterSummary:
    return replace(
        summary,
        gaps=tuple(replace(gap, reason=secrets.prose(gap.reason)) for gap in summary.gaps),
        assumptions=tuple(map(secrets.prose, summary.assumptions)),
        unrendered=tuple(
            replace(each, name=secrets.name(each.name), lack=secrets.prose(each.lack)) for each in summary.unrendered
        ),
    )
